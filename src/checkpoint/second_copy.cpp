#include "checkpoint/second_copy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

// Paths from the model's folder, in lower case.

/// The same tensors, as another loader or dtype wants them.
constexpr std::string_view kCopyNames =
    "model.* pytorch_model[.-]* diffusion_pytorch_model[.-]* adapter_model.* open_clip_*model.*";
/// Converters transpose, fuse, permute and quantise, so values cannot be matched.
constexpr std::string_view kExportNames = "*model*.onnx *.gguf consolidated.* original/*";
constexpr std::string_view kUnreadCopyNames =
    "tf_model.h5 tf_model-*-of-*.h5 flax_model.msgpack flax_model-*-of-*.msgpack "
    "diffusion_flax_model.msgpack rust_model.ot *openvino*model*.bin *.tflite *.mlmodel "
    "*.mlpackage/* *.mlmodelc/* *model*.ort";

/// A tensor is sampled in evenly spaced runs, each one read within a page or two. Weights from
/// another step or run differ almost everywhere, and so do those that a NaN has reached.
constexpr std::int64_t kSampledRuns = 16;
constexpr std::int64_t kSampledRunLength = 256;

/// A copy may add tables of positions and masks, which are small beside the weights.
constexpr double kMostAddedShare = 0.01;
/// An export also has constants, folded weights and the scales of its quantisation.
constexpr double kLeastExportedShare = 0.5;

/// Float32, with every weight stored twice as tied ones may be.
constexpr double kMostBytesPerElement = 8;
/// For a graph, and for the tables of a format such as HDF5.
constexpr double kMostOverheadBytes = 4 * kMiB;

/// All of a small tensor.
std::vector<Scalar> copy_sample_of(const Tensor& tensor) {
  const std::int64_t count = tensor.element_count();
  if (count <= kSampledRuns * kSampledRunLength) {
    return tensor.values();
  }
  const Tensor flat = tensor.reshaped({count});
  const std::int64_t stride = flat.layout().strides()[0];
  const std::int64_t step = (count - kSampledRunLength) / (kSampledRuns - 1);
  return flat
      .with_layout(
          {{kSampledRuns, kSampledRunLength}, {step * stride, stride}, flat.layout().offset()})
      .values();
}

/// Whether the one is the other, cast to its own dtype.
bool has_same_sample(const Tensor& one, const Tensor& other) {
  const bool is_one_wider = unpacked_width(one.dtype()) >= unpacked_width(other.dtype());
  const Tensor& narrow = is_one_wider ? other : one;
  const Tensor& wide = is_one_wider ? one : other;
  try {
    const Tensor cast = wide.dtype() == narrow.dtype() ? wide : wide.cast(narrow.dtype());
    // One value tells most tensors of one shape apart.
    const Index first(narrow.rank(), 0);
    return narrow.element_count() == 0 ||
           (cast.at(first) == narrow.at(first) && copy_sample_of(cast) == copy_sample_of(narrow));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return false;  // It cannot be cast or read, and so shows nothing.
  }
}

bool has_nan_in_sample(const Tensor& tensor) {
  return std::ranges::any_of(copy_sample_of(tensor),
                             [](const Scalar& value) { return std::isnan(to_double(value)); });
}

bool has_unread_numbers(const TensorFile& file) {
  return std::ranges::count(file.skipped, SkippedContent::Numbers, &Skipped::content) > 0;
}

}  // namespace

ModelCopies::ModelCopies(std::string folder, NamedTensors model)
    : folder_(std::move(folder)), model_(std::move(model)) {
  for (const NamedTensors::Entry& entry : model_) {
    by_element_count_.emplace(entry.tensor.element_count(), entry.tensor);
    element_count_ += static_cast<double>(entry.tensor.element_count());
  }
}

/// Names differ by a prefix between loaders, and a tied weight has two.
bool ModelCopies::has_values_of(const NamedTensors::Entry& entry) const {
  const auto is_same = [&](const Tensor& own) {
    return own.shape() == entry.tensor.shape() && has_same_sample(own, entry.tensor);
  };
  if (const Tensor* const namesake = model_.get(entry.id)) {
    return is_same(*namesake);
  }
  const auto [first, end] = by_element_count_.equal_range(entry.tensor.element_count());
  return std::any_of(first, end, [&](const auto& own) { return is_same(own.second); });
}

bool ModelCopies::is_copy(const TensorFile& other) const {
  double added = 0;
  for (const NamedTensors::Entry& entry : other.tensors) {
    if (!has_values_of(entry)) {
      added += static_cast<double>(entry.tensor.element_count());
      if (model_.get(entry.id) != nullptr || added > kMostAddedShare * element_count_ ||
          !entry.tensor.unreadable_reason().empty() || has_nan_in_sample(entry.tensor)) {
        return false;
      }
    }
  }
  return other.numbers.empty();
}

bool ModelCopies::is_export(const TensorFile& other) const {
  double total = 0;
  double matched = 0;
  for (const NamedTensors::Entry& entry : other.tensors) {
    const std::int64_t count = entry.tensor.element_count();
    if (entry.tensor.unreadable_reason().empty() && has_nan_in_sample(entry.tensor)) {
      return false;
    }
    // As it is, packed two to a byte, or fused from a query, a key and a value.
    const bool is_matched = by_element_count_.contains(count) ||
                            (count < INT64_MAX / 2 && by_element_count_.contains(count * 2) &&
                             is_integer(entry.tensor.dtype())) ||
                            (count % 3 == 0 && by_element_count_.contains(count / 3));
    total += static_cast<double>(count);
    matched += is_matched ? static_cast<double>(count) : 0;
  }
  return matched > kLeastExportedShare * total;
}

std::string ModelCopies::reason_for(const TensorFile& other, std::string_view plain_name) const {
  const std::string name =
      lower_case(std::string(folder_of(other.path).substr(folder_.size())).append(plain_name));
  if (other.tensors.empty() || has_unread_numbers(other)) {
    return {};
  }
  if (matches_one_of(kExportNames, name)) {
    return is_export(other) ? "an export of the model, by the sizes of its tensors" : "";
  }
  return matches_one_of(kCopyNames, name) && is_copy(other)
             ? "a copy of the model, by a sample of each tensor"
             : "";
}

std::string ModelCopies::reason_for_unread(const std::string& path, std::int64_t size_bytes) const {
  const bool fits =
      static_cast<double>(size_bytes) <= kMostBytesPerElement * element_count_ + kMostOverheadBytes;
  return fits && matches_one_of(kUnreadCopyNames, lower_case(path.substr(folder_.size())))
             ? "a copy of the model for another framework, by its name and size"
             : "";
}

std::string ModelCopies::reason_for_pointer(const std::string& path) const {
  const std::string name = lower_case(path.substr(folder_.size()));
  return matches_one_of(kCopyNames, name) || matches_one_of(kExportNames, name) ||
                 matches_one_of(kUnreadCopyNames, name)
             ? "a Git LFS pointer to a copy of the model"
             : "";
}

}  // namespace tenspect
