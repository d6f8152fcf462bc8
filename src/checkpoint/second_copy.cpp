#include "checkpoint/second_copy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"
#include "tensor/passes/reading.hpp"
#include "tenspect/compare.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

// Paths from the model's folder, in lower case.

/// The same tensors, as another loader or dtype wants them.
constexpr std::string_view kCopyNames =
    "model.* pytorch_model[.-]* diffusion_pytorch_model[.-]* adapter_model.* open_clip_*model.*";
/// Converters transpose, fuse, permute and quantise, so values cannot be matched one by one.
constexpr std::string_view kExportNames =
    "*model*.onnx *.gguf consolidated.* original/* *flax_model*.msgpack tf_model.h5 "
    "tf_model-*-of-*.h5";
constexpr std::string_view kUnreadCopyNames =
    "tf_model.h5 tf_model-*-of-*.h5 flax_model.msgpack flax_model-*-of-*.msgpack "
    "diffusion_flax_model.msgpack rust_model.ot *openvino*model*.bin *.tflite *.mlmodel "
    "*.mlpackage/* *.mlmodelc/* *model*.ort";

constexpr const char* kExportReason = "an export of the model, by the sizes of its tensors";
constexpr const char* kUnreadCopyReason =
    "a copy of the model for another framework, by its name and size";

/// A tensor is sampled in evenly spaced runs, each one read within a page or two. Weights from
/// another step or run differ almost everywhere, and so do those that a NaN has reached.
constexpr std::int64_t kSampledRuns = 16;
constexpr std::int64_t kSampledRunLength = 256;

/// A copy may add tables of positions and masks, which are small beside the weights.
constexpr double kMostAddedShare = 0.01;
/// An export also has constants, folded weights and the scales of its quantisation.
constexpr double kLeastExportedShare = 0.5;

/// An export's smallest tensors are compared with the model's until this many elements, or
/// tensors, are read. They are the norms and biases, which quantisers leave alone.
constexpr std::int64_t kMostComparedElements = 4 << 20;
constexpr std::int64_t kMostComparedTensors = 1024;

/// Float32, with every weight stored twice as tied ones may be.
constexpr double kMostBytesPerElement = 8;
/// For a graph, and for the tables of a format such as HDF5.
constexpr double kMostOverheadBytes = 4 * kMiB;

/// All of a small tensor.
Tensor copy_sample_view(const Tensor& tensor) {
  const std::int64_t count = tensor.element_count();
  if (count <= kSampledRuns * kSampledRunLength) {
    return tensor;
  }
  const Tensor flat = tensor.reshaped({count});
  const std::int64_t stride = flat.layout().strides()[0];
  const std::int64_t step = (count - kSampledRunLength) / (kSampledRuns - 1);
  return flat.with_layout(
      {{kSampledRuns, kSampledRunLength}, {step * stride, stride}, flat.layout().offset()});
}

std::vector<Scalar> copy_sample_of(const Tensor& tensor) {
  return copy_sample_view(tensor).values();
}

enum class CopyReading : std::uint8_t { Sample, Whole };

CopyReading reading_under(Scrutiny scrutiny) {
  return scrutiny == Scrutiny::Usual ? CopyReading::Sample : CopyReading::Whole;
}

ReadPlan plan_copy_reads(const NamedTensors& tensors, CopyReading reading) {
  ReadPlan plan;
  for (const auto& [name, tensor] : tensors) {
    if (ReadPlan::is_useful() && tensor.unreadable_reason().empty()) {
      prefetch(reading == CopyReading::Sample ? copy_sample_view(tensor) : tensor, plan);
    }
  }
  return plan;
}

/// Whether the one is the other, cast to its own dtype.
bool has_same_values(const Tensor& one, const Tensor& other, CopyReading reading) {
  const bool is_one_wider = unpacked_width(one.dtype()) >= unpacked_width(other.dtype());
  const Tensor& narrow = is_one_wider ? other : one;
  const Tensor& wide = is_one_wider ? one : other;
  try {
    const Tensor cast = wide.dtype() == narrow.dtype() ? wide : wide.cast(narrow.dtype());
    // One value tells most tensors of one shape apart.
    const Index first(narrow.rank(), 0);
    return narrow.element_count() == 0 ||
           (cast.at(first) == narrow.at(first) && copy_sample_of(cast) == copy_sample_of(narrow) &&
            (reading == CopyReading::Sample || compare(cast, narrow).is_equal));
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return false;  // It cannot be cast or read, and so shows nothing.
  }
}

bool has_nan_in_sample(const Tensor& tensor) {
  return std::ranges::any_of(copy_sample_of(tensor),
                             [](const Scalar& value) { return std::isnan(to_double(value)); });
}

/// The least and the greatest value, which no reordering changes.
using Extremes = std::array<double, 2>;

/// Empty for a tensor that tells no model from another, such as one of ones.
std::optional<Extremes> extremes_of(const Tensor& tensor) {
  if (kind_of(tensor.dtype()) != DTypeKind::Float || unpacked_width(tensor.dtype()) < 2 ||
      !tensor.unreadable_reason().empty()) {
    return std::nullopt;
  }
  const std::optional<FiniteSummary> summary = statistics(tensor).finite;
  return summary && summary->min != summary->max
             ? std::optional(Extremes{to_double(summary->min), to_double(summary->max)})
             : std::nullopt;
}

/// Whether `exported` is `own` rounded to `dtype`, perhaps plus 1, as GGUF has Gemma's norms.
bool are_exported_extremes(const Extremes& own, const Extremes& exported, DType dtype) {
  const auto rounded = [&](double value) -> double {
    if (!is_small_float(dtype)) {
      return dtype == DType::Float32 ? static_cast<float>(value) : value;
    }
    return decode_small_float(dtype, encode_small_float(dtype, value).value_or(0));
  };
  return exported == Extremes{rounded(own[0]), rounded(own[1])} ||
         exported == Extremes{rounded(own[0] + 1), rounded(own[1] + 1)};
}

/// Whether each side has a tensor that the other lacks. One side's alone may be scales, or fused.
bool have_other_values(const std::vector<Tensor>& own, const std::vector<Tensor>& exported) {
  std::vector<std::pair<Extremes, bool>> wanted;
  for (const Tensor& tensor : own) {
    if (const std::optional<Extremes> extremes = extremes_of(tensor)) {
      wanted.emplace_back(*extremes, false);
    }
  }
  bool has_stranger = false;
  for (const Tensor& tensor : exported) {
    const std::optional<Extremes> extremes = extremes_of(tensor);
    bool is_known = !extremes;
    for (auto& [original, is_found] : wanted) {
      if (extremes && are_exported_extremes(original, *extremes, tensor.dtype())) {
        is_known = is_found = true;
      }
    }
    has_stranger = has_stranger || !is_known;
  }
  return has_stranger && !std::ranges::all_of(wanted, [](const auto& each) { return each.second; });
}

bool has_unread_numbers(const TensorFile& file) {
  return std::ranges::count(file.skipped, SkippedContent::Numbers, &Skipped::content) > 0;
}

}  // namespace

bool is_uncompared_copy(const Skipped& part) {
  return part.reason == kExportReason || part.reason == kUnreadCopyReason;
}

ModelCopies::ModelCopies(std::string folder, NamedTensors model, Scrutiny scrutiny)
    : folder_(std::move(folder)), model_(std::move(model)), scrutiny_(scrutiny) {
  for (const NamedTensors::Entry& entry : model_) {
    by_element_count_.emplace(entry.tensor.element_count(), entry.tensor);
    element_count_ += static_cast<double>(entry.tensor.element_count());
  }
}

/// Names differ by a prefix between loaders, and a tied weight has two.
const Tensor* ModelCopies::original_of(const NamedTensors::Entry& entry) const {
  const auto is_same = [&](const Tensor& own) {
    return own.shape() == entry.tensor.shape() &&
           has_same_values(own, entry.tensor, reading_under(scrutiny_));
  };
  if (const Tensor* const namesake = model_.get(entry.id)) {
    return is_same(*namesake) ? namesake : nullptr;
  }
  const auto [first, end] = by_element_count_.equal_range(entry.tensor.element_count());
  const auto found = std::find_if(first, end, [&](const auto& own) { return is_same(own.second); });
  return found == end ? nullptr : &found->second;
}

/// What `original` has too is the model's to answer for. A tensor of a size that the model lacks
/// may be a mask, which is infinite by design.
bool ModelCopies::hides_non_finite(const Tensor& tensor, const Tensor* original) const {
  const bool is_readable = tensor.unreadable_reason().empty();
  if (scrutiny_ != Scrutiny::FindNonFinite) {
    return original == nullptr && is_readable && has_nan_in_sample(tensor);
  }
  if (!is_readable) {
    return kind_of(tensor.dtype()) == DTypeKind::Quantised;
  }
  const Statistics found = statistics(tensor);
  const bool is_weight =
      tensor.element_count() > 1 && by_element_count_.contains(tensor.element_count());
  if (found.nan_count == 0 && (found.infinity_count == 0 || !is_weight)) {
    return false;
  }
  const Statistics known = original != nullptr ? statistics(*original) : Statistics{};
  return found.nan_count > known.nan_count || found.infinity_count > known.infinity_count;
}

bool ModelCopies::is_copy(const TensorFile& other) const {
  const ReadPlan own_reads = plan_copy_reads(model_, reading_under(scrutiny_));
  const ReadPlan other_reads = plan_copy_reads(other.tensors, reading_under(scrutiny_));
  double added = 0;
  for (const NamedTensors::Entry& entry : other.tensors) {
    const Tensor* const original = original_of(entry);
    if (original == nullptr) {
      added += static_cast<double>(entry.tensor.element_count());
      if (model_.get(entry.id) != nullptr || added > kMostAddedShare * element_count_ ||
          !entry.tensor.unreadable_reason().empty()) {
        return false;
      }
    }
    if (hides_non_finite(entry.tensor, original)) {
      return false;
    }
  }
  return other.numbers.empty();
}

bool ModelCopies::is_stale(const TensorFile& other) const {
  // Converters fold a batch norm into its convolution, which changes every value.
  if (std::ranges::any_of(model_,
                          [](const auto& own) { return own.id.ends_with("running_var"); })) {
    return false;
  }
  std::map<std::int64_t, std::vector<Tensor>> by_size;
  for (const NamedTensors::Entry& entry : other.tensors) {
    by_size[entry.tensor.element_count()].push_back(entry.tensor);
  }
  std::int64_t tensors = 0;
  double elements = 0;
  std::vector<std::pair<std::vector<Tensor>, std::vector<Tensor>>> groups;
  ReadPlan reads;
  for (const auto& [size, exported] : by_size) {
    std::vector<Tensor> own;
    const auto [first, end] = by_element_count_.equal_range(size);
    std::transform(first, end, std::back_inserter(own),
                   [](const auto& each) { return each.second; });
    if (own.empty() || size < 2) {
      continue;
    }
    const std::int64_t count = std::ssize(own) + std::ssize(exported);
    tensors += count;
    elements += static_cast<double>(count) * static_cast<double>(size);
    if (tensors > kMostComparedTensors || elements > kMostComparedElements) {
      break;
    }
    for (const std::vector<Tensor>* side : {&std::as_const(own), &exported}) {
      std::ranges::for_each(*side, [&](const Tensor& tensor) { prefetch(tensor, reads); });
    }
    groups.emplace_back(std::move(own), exported);
  }
  return std::ranges::any_of(
      groups, [](const auto& group) { return have_other_values(group.first, group.second); });
}

bool ModelCopies::is_export(const TensorFile& other) const {
  double total = 0;
  double matched = 0;
  for (const NamedTensors::Entry& entry : other.tensors) {
    const std::int64_t count = entry.tensor.element_count();
    // As it is, packed two to a byte, or fused from a query, a key and a value.
    const bool is_matched = by_element_count_.contains(count) ||
                            (count < INT64_MAX / 2 && by_element_count_.contains(count * 2) &&
                             is_integer(entry.tensor.dtype())) ||
                            (count % 3 == 0 && by_element_count_.contains(count / 3));
    total += static_cast<double>(count);
    matched += is_matched ? static_cast<double>(count) : 0;
  }
  const auto hides = [&](const NamedTensors::Entry& entry) {
    return hides_non_finite(entry.tensor, nullptr);
  };
  if (matched <= kLeastExportedShare * total || is_stale(other)) {
    return false;
  }
  const ReadPlan reads =
      plan_copy_reads(other.tensors, scrutiny_ == Scrutiny::FindNonFinite ? CopyReading::Whole
                                                                          : CopyReading::Sample);
  return std::ranges::none_of(other.tensors, hides) && std::ranges::none_of(other.numbers, hides);
}

std::string ModelCopies::reason_for(const TensorFile& other, std::string_view plain_name) const {
  const std::string name =
      lower_case(std::string(folder_of(other.path).substr(folder_.size())).append(plain_name));
  if (other.tensors.empty() || has_unread_numbers(other)) {
    return {};
  }
  try {
    if (matches_one_of(kExportNames, name)) {
      return is_export(other) ? kExportReason : "";
    }
    if (!matches_one_of(kCopyNames, name) || !is_copy(other)) {
      return {};
    }
    return scrutiny_ != Scrutiny::Usual ? "a copy of the model"
                                        : "a copy of the model, by a sample of each tensor";
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return {};  // Whatever needs its values meets the same error.
  }
}

std::string ModelCopies::reason_for_unread(const std::string& path, std::int64_t size_bytes) const {
  const bool fits =
      static_cast<double>(size_bytes) <= kMostBytesPerElement * element_count_ + kMostOverheadBytes;
  return fits && matches_one_of(kUnreadCopyNames, lower_case(path.substr(folder_.size())))
             ? kUnreadCopyReason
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
