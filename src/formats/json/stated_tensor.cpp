#include "formats/json/stated_tensor.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/json/json_token.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// The dtype of each number in the text.
DType dtype_of_written_numbers(DType dtype) {
  if (kind_of(dtype) == DTypeKind::Quantised || kind_of(dtype) == DTypeKind::Opaque) {
    fail(ErrorKind::Unsupported, "{} values cannot be given as numbers (state float32)",
         name_of(dtype));
  }
  return part_dtype(dtype);
}

/// Sub-byte elements stay as they were parsed, one to a byte, since 6-bit ones have no packed form.
class ParsedCodes final : public Storage {
 public:
  explicit ParsedCodes(ByteRange codes) : codes_(saved_storage(DType::UInt8, std::move(codes))) {}

  [[nodiscard]] std::int64_t element_count() const override { return codes_->element_count(); }
  [[nodiscard]] std::size_t width_bytes() const override { return 1; }
  void gather(const Layout& view, std::byte* out) const override { codes_->gather(view, out); }

 private:
  std::shared_ptr<const Storage> codes_;
};

NumberArray parse_stated_data(JsonCollector& collector, const StatedTensor& tensor) {
  const JsonNode& data = *tensor.data;
  if (data.kind != JsonKind::Numbers && !data.holds_quoted_numbers()) {
    fail("\"{}\" {}", data.key, why_not_numbers(data));
  }
  const auto written =
      tensor.dtype ? std::optional(dtype_of_written_numbers(*tensor.dtype)) : std::nullopt;
  NumberArray array = collector.parse(data, written);
  if (written != tensor.dtype) {
    array.dtype = *tensor.dtype;
    if (!array.shape.empty() && array.shape.back() == 2) {
      array.shape.pop_back();
    } else if (element_count_of(array.shape) != 0) {
      fail("{} values must be [real, imag] pairs, but the data has shape {}", name_of(array.dtype),
           list_text(array.shape));
    }
  }
  return array;
}

Layout stated_view(const StatedTensor& tensor, Shape shape) {
  if (tensor.strides && tensor.strides->size() != shape.size()) {
    fail("shape {} has rank {}, but strides {} has {}", list_text(shape), shape.size(),
         list_text(*tensor.strides), tensor.strides->size());
  }
  const Layout lowest = tensor.strides ? Layout::strided(std::move(shape), *tensor.strides)
                                       : Layout::contiguous(std::move(shape));
  return {lowest.shape(), lowest.strides(), tensor.offset.value_or(lowest.offset())};
}

Layout layout_over_data(const StatedTensor& tensor, const Shape& nesting) {
  const std::int64_t count = element_count_of(nesting);
  Shape shape = tensor.shape.value_or(nesting);
  if (std::count(shape.begin(), shape.end(), -1) > 0) {
    shape = resolve_shape(std::move(shape), count);
  }
  if (nesting.size() > 1 && count > 0 && without_unit_axes(nesting) != without_unit_axes(shape)) {
    fail("shape is {}, but the data nests as {} (correct the shape, or flatten the data)",
         list_text(shape), list_text(nesting));
  }
  Layout layout = stated_view(tensor, std::move(shape));
  const bool is_view = tensor.strides || tensor.offset;
  if (is_view && nesting.size() > 1 && (!layout.is_contiguous() || layout.offset() != 0)) {
    fail(
        "strides and offset index a flat buffer, but the data nests as {} (flatten it, or drop "
        "them)",
        list_text(nesting));
  }
  if (is_view && layout.storage_end() > count) {
    fail("shape {} with strides {} and offset {} needs {}, but the data has {}",
         list_text(layout.shape()), list_text(layout.strides()), layout.offset(),
         count_text(layout.storage_end(), "value"), count_text(count));
  }
  if (!is_view && layout.element_count() != count) {
    fail("shape {} needs {}, but the data has {}", list_text(layout.shape()),
         count_text(layout.element_count(), "value"), count_text(count));
  }
  return layout;
}

/// The first string or object, whose index path is appended to `path`; or null.
const JsonNode* first_non_number(const JsonNode& node, std::string& path) {
  if (node.kind == JsonKind::Object ||
      (node.kind == JsonKind::String && !is_non_finite_word(node.string))) {
    return &node;
  }
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    if (const JsonNode* found = first_non_number(node.children[i], path)) {
      path.insert(0, fmt::format("[{}]", i));
      return found;
    }
  }
  return nullptr;
}

}  // namespace

TensorDescriptor describe_stated(JsonCollector& collector, const StatedTensor& tensor) {
  require_within(kRankLimit, tensor.shape ? std::ssize(*tensor.shape) : 0);
  require_within(kRankLimit, tensor.strides ? std::ssize(*tensor.strides) : 0);
  if (tensor.data == nullptr || tensor.data->kind == JsonKind::Null) {
    if (!tensor.shape) {
      fail("has neither a shape nor data");
    }
    return {.dtype = tensor.dtype.value_or(DType::Float32),
            .layout = stated_view(tensor, *tensor.shape),
            .dtype_basis = tensor.dtype ? DTypeBasis::Stated : DTypeBasis::Inferred};
  }
  TensorDescriptor descriptor = describe_numbers(parse_stated_data(collector, tensor));
  descriptor.layout = layout_over_data(tensor, descriptor.layout.shape());
  if (is_packed(descriptor.dtype)) {
    descriptor.storage = std::make_shared<const ParsedCodes>(std::exchange(descriptor.bytes, {}));
  }
  return descriptor;
}

std::optional<TensorDescriptor> resolve_dtype(StatedTensor& tensor, const std::string& dtype_name,
                                              const std::string& tensor_name) {
  const auto listed = [&](std::string type, std::string reason) {
    const bool is_list = tensor.data != nullptr && tensor.data->kind == JsonKind::List;
    const std::int64_t count = is_list ? std::ssize(tensor.data->children) : 1;
    Shape shape = tensor.shape.value_or(is_list ? Shape{count} : Shape{});
    std::replace(shape.begin(), shape.end(), std::int64_t{-1}, count);
    return describe_unreadable(std::move(type), std::move(shape), std::move(reason));
  };
  const std::string word = lower_case(dtype_name);
  const bool has_numbers = tensor.data != nullptr && tensor.data->contains(JsonKind::Numbers);
  if (word == "string" || word == "str" || word == "bytes" || word == "object") {
    return listed("string", has_numbers ? "its dtype is for text, yet it holds numbers"
                                        : std::string(kStringsReason));
  }
  try {
    tensor.dtype = parse_dtype(dtype_name);
  } catch (const Error& error) {
    if (tensor_name.empty()) {
      throw;
    }
    return listed(excerpt(dtype_name), error.message());
  }
  if (!tensor_name.empty() && tensor.data != nullptr && tensor.data->kind == JsonKind::String &&
      !tensor.data->holds_quoted_numbers()) {
    return listed(std::string(name_of(*tensor.dtype)), "its data is text, such as base64");
  }
  return std::nullopt;
}

std::string why_not_numbers(const JsonNode& node) {
  std::string path;
  const JsonNode* found = first_non_number(node, path);
  if (found == nullptr) {
    return "is not a plain list of numbers";
  }
  const std::string what = found->kind == JsonKind::Object
                               ? "an object"
                               : fmt::format("the text \"{}\"", excerpt(found->string));
  return fmt::format("holds {}{}{} in place of a number", what, path.empty() ? "" : " at ", path);
}

}  // namespace tenspect
