#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/stated_tensor.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

const std::string& required_string(const JsonNode& member) {
  if (member.kind != JsonKind::String) {
    fail("\"{}\" must be text in double quotes", member.key);
  }
  return member.string;
}

/// A list, or text such as "2x3".
std::vector<std::int64_t> stated_integers(JsonCollector& collector, const JsonNode& member) {
  return member.kind == JsonKind::String ? parse_integers(member.string)
                                         : collector.integers(member);
}

const JsonNode* stray_tensor_key(const JsonNode& object) {
  return object.find_other({"dtype", "shape", "data", "strides", "offset", "location", "name"});
}

bool is_tensor_object(const JsonNode& object) {
  const JsonNode* data = object.find_given({"data"});
  if (object.find_given({"shape", "data"}) == nullptr || stray_tensor_key(object) != nullptr) {
    return false;
  }
  // The same keys also name groups of tensors, and fields such as {"shape": "round"}.
  const auto is_group = [](const JsonNode& member) { return member.contains(JsonKind::Object); };
  const bool states_layout = object.find("shape", JsonKind::Numbers) != nullptr ||
                             object.find("dtype", JsonKind::String) != nullptr;
  return states_layout || (std::none_of(object.children.begin(), object.children.end(), is_group) &&
                           data != nullptr &&
                           (data->contains(JsonKind::Numbers) || is_non_finite_word(data->string)));
}

TensorDescriptor describe_with_dtype(JsonCollector& collector, const std::string& name,
                                     const JsonNode& object, StatedTensor tensor) {
  if (const JsonNode* dtype = object.find_given({"dtype"})) {
    if (auto listed = resolve_dtype(tensor, required_string(*dtype), name)) {
      return std::move(*listed);
    }
  }
  return describe_stated(collector, tensor);
}

/// Adds the tensor, under the object's "name" if it is the file's only one.
void add_tensor_object(JsonCollector& collector, const std::string& name, const JsonNode& object,
                       TensorDescriptor descriptor) {
  const JsonNode* own_name = object.find_given({"name"});
  if (own_name != nullptr && own_name->kind == JsonKind::String && name.empty()) {
    collector.index().add(own_name->string, std::move(descriptor));
    return;
  }
  if (own_name != nullptr) {
    collector.set_aside(collector.name_under(name, "name"), *own_name);
  }
  collector.add_tensor(name, std::move(descriptor));
}

/// Whether `data` has as many values as `shape`, both of them lists.
bool fills_shape(const JsonNode& data, const JsonNode& shape) {
  std::uint64_t count = 1;
  const std::string extents = shape.unquoted();
  for (const std::string_view extent : words_of({extents.begin() + 1, extents.end() - 1}, ',')) {
    count *= static_cast<std::uint64_t>(to_integer(trimmed(extent)).value_or(0));
  }
  return !data.holds_only_nulls() &&
         std::cmp_equal(count, std::count(data.numbers.begin(), data.numbers.end(), ',') + 1);
}

bool says_column_major(const JsonNode& object) {
  const JsonNode* order = object.find_given({"order", "layout"});
  const JsonNode* fortran_order = object.find("fortran_order");
  const std::string word = order == nullptr ? "" : lower_case(order->string);
  return word == "f" || word.starts_with("fortran") || word.starts_with("col") ||
         (fortran_order != nullptr && fortran_order->numbers == "true");
}

/// OpenCV's "dt", such as "f" or "3u": an optional count of channels, and a letter.
DType opencv_dtype(const std::string& code) {
  constexpr std::string_view kLetters = "ucwsifdhHbUIn";
  constexpr std::array<DType, kLetters.size()> kDTypes{
      DType::UInt8,   DType::Int8,    DType::UInt16,  DType::Int16,    DType::Int32,
      DType::Float32, DType::Float64, DType::Float16, DType::BFloat16, DType::Bool,
      DType::UInt64,  DType::Int64,   DType::UInt32};
  const std::size_t position = code.empty() ? std::string_view::npos : kLetters.find(code.back());
  if (position == std::string_view::npos ||
      (code.size() > 1 && !to_integer(code.substr(0, code.size() - 1)))) {
    fail("unknown OpenCV element type \"{}\"", excerpt(code));
  }
  return kDTypes[position];
}

Shape opencv_shape(JsonCollector& collector, const JsonNode& object, const std::string& code) {
  const JsonNode* sizes = object.find("sizes");
  const JsonNode* rows = object.find("rows");
  const JsonNode* columns = object.find("cols");
  if (sizes == nullptr && (rows == nullptr || columns == nullptr)) {
    fail("an OpenCV matrix needs \"sizes\", or \"rows\" and \"cols\"");
  }
  Shape shape = sizes != nullptr ? collector.integers(*sizes)
                                 : Shape{collector.integer(*rows), collector.integer(*columns)};
  const std::int64_t channels = to_integer(code.substr(0, code.size() - 1)).value_or(1);
  if (channels != 1) {
    shape.push_back(channels);
  }
  return shape;
}

}  // namespace

bool read_tensor_object(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  if (!is_tensor_object(object)) {
    return false;
  }
  StatedTensor tensor{.data = object.find_given({"data"})};
  if (const JsonNode* shape = object.find_given({"shape"})) {
    tensor.shape = stated_integers(collector, *shape);
  }
  if (const JsonNode* strides = object.find_given({"strides"})) {
    tensor.strides = stated_integers(collector, *strides);
  }
  if (const JsonNode* offset = object.find_given({"offset"})) {
    tensor.offset = collector.integer(*offset);
  }
  TensorDescriptor descriptor = describe_with_dtype(collector, name, object, std::move(tensor));
  if (const JsonNode* location = object.find_given({"location"})) {
    descriptor.location = parse_location(required_string(*location));
  }
  add_tensor_object(collector, name, object, std::move(descriptor));
  return true;
}

bool read_shaped_values(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  const JsonNode* shape = object.find_given({"shape", "dims", "dim"});
  const JsonNode* data =
      shape == nullptr ? nullptr
                       : object.find_given({"data", "value", "values", "__ndarray__", "__numpy__"});
  if (data == nullptr || !(shape->numbers.starts_with('[') ||
                           (shape->kind == JsonKind::List && shape->holds_quoted_numbers()))) {
    return false;
  }
  const auto is_remark = [&](const JsonNode& member) {
    return &member == shape || &member == data || member.numbers == "true" ||
           member.numbers == "false" || member.kind == JsonKind::String ||
           (member.key == "v" && member.numbers == "1");
  };
  const bool is_ndarray = object.find("v") != nullptr && shape->key == "dim";
  const bool is_encoded = data->kind == JsonKind::String && object.find_given({"dtype"}) != nullptr;
  if (!std::all_of(object.children.begin(), object.children.end(), is_remark) ||
      !(is_ndarray || is_encoded || fills_shape(*data, *shape))) {
    return false;
  }
  StatedTensor tensor{.shape = collector.integers(*shape), .data = data};
  if (says_column_major(object) && data->numbers.find('[', 1) == std::string_view::npos) {
    const Strides turned =
        Layout::contiguous({tensor.shape->rbegin(), tensor.shape->rend()}).strides();
    tensor.strides.emplace(turned.rbegin(), turned.rend());
  }
  add_tensor_object(collector, name, object,
                    describe_with_dtype(collector, name, object, std::move(tensor)));
  collector.set_others_aside(name, object, {shape->key, data->key, "dtype", "name", "v"});
  return true;
}

void note_near_tensor_object(JsonCollector& collector, const JsonNode& object) {
  const std::array members{object.find("shape", JsonKind::Numbers),
                           object.find("data", JsonKind::Numbers),
                           object.find("dtype", JsonKind::String)};
  const bool is_near = std::count(members.begin(), members.end(), nullptr) <= 1;
  if (const JsonNode* stray = is_near ? stray_tensor_key(object) : nullptr) {
    collector.note_once(JsonNote::StrayKey,
                        fmt::format("an object that looks like one tensor was read as named "
                                    "tensors, because it also has the key \"{}\"",
                                    excerpt(stray->key)));
  }
}

bool read_opencv_matrix(JsonCollector& collector, const std::string& name, const JsonNode& object) {
  const JsonNode* type = object.find("type_id", JsonKind::String);
  if (type == nullptr || (type->string != "opencv-matrix" && type->string != "opencv-nd-matrix")) {
    return false;
  }
  const JsonNode* code = object.find("dt", JsonKind::String);
  const JsonNode* data = object.find("data");
  if (code == nullptr || data == nullptr) {
    fail("an OpenCV matrix needs \"dt\" and \"data\"");
  }
  const DType dtype = opencv_dtype(code->string);
  Shape shape = opencv_shape(collector, object, code->string);
  collector.add_tensor(
      name,
      data->kind == JsonKind::String
          ? describe_unreadable(std::string(name_of(dtype)), std::move(shape),
                                "OpenCV's base64 data is not read (save it without BASE64)")
          : describe_stated(collector, {.dtype = dtype, .shape = std::move(shape), .data = data}));
  collector.set_others_aside(name, object, {"type_id", "dt", "data", "sizes", "rows", "cols"});
  return true;
}

}  // namespace tenspect
