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

/// Null also where the member is JSON's null.
const JsonNode* given_member(const JsonNode& object, std::string_view key) {
  const JsonNode* member = object.find(key);
  return member == nullptr || member->kind == JsonKind::Null ? nullptr : member;
}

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
  const JsonNode* shape = given_member(object, "shape");
  const JsonNode* data = given_member(object, "data");
  if ((shape == nullptr && data == nullptr) || stray_tensor_key(object) != nullptr) {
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

TensorDescriptor describe_tensor_object(JsonCollector& collector, const JsonNode& object) {
  StatedTensor tensor{.data = given_member(object, "data")};
  if (const JsonNode* shape = given_member(object, "shape")) {
    tensor.shape = stated_integers(collector, *shape);
  }
  if (const JsonNode* strides = given_member(object, "strides")) {
    tensor.strides = stated_integers(collector, *strides);
  }
  if (const JsonNode* offset = given_member(object, "offset")) {
    tensor.offset = collector.integer(*offset);
  }
  if (const JsonNode* dtype = given_member(object, "dtype")) {
    const Shape listed = tensor.data != nullptr && tensor.data->kind == JsonKind::List
                             ? Shape{std::ssize(tensor.data->children)}
                             : Shape{};
    if (auto strings = describe_strings(required_string(*dtype), tensor.shape.value_or(listed))) {
      return std::move(*strings);
    }
    tensor.dtype = parse_dtype(dtype->string);
  }
  return describe_stated(collector, tensor);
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
  TensorDescriptor descriptor = describe_tensor_object(collector, object);
  if (const JsonNode* location = given_member(object, "location")) {
    descriptor.location = parse_location(required_string(*location));
  }
  const JsonNode* own_name = given_member(object, "name");
  if (own_name != nullptr && own_name->kind == JsonKind::String && name.empty()) {
    collector.index().add(own_name->string, std::move(descriptor));
    return true;
  }
  if (own_name != nullptr) {
    collector.add_metadata(collector.name_under(name, "name"), *own_name);
  }
  collector.add_tensor(name, std::move(descriptor));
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

bool read_ndarray_object(JsonCollector& collector, const std::string& name,
                         const JsonNode& object) {
  const JsonNode* version = object.find("v", JsonKind::Numbers);
  const JsonNode* extents = object.find("dim", JsonKind::Numbers);
  const JsonNode* data = object.find("data", JsonKind::Numbers);
  if (object.children.size() != 3 || version == nullptr || version->numbers != "1" ||
      extents == nullptr || data == nullptr) {
    return false;
  }
  collector.add_tensor(
      name, describe_stated(collector, {.shape = collector.integers(*extents), .data = data}));
  return true;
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
      name, data->kind == JsonKind::String
                ? describe_unreadable(std::string(name_of(dtype)), std::move(shape),
                                      "OpenCV's base64 data is not read (save it without BASE64)")
                : describe_stated(collector, {.dtype = dtype,
                                              .shape = std::move(shape),
                                              .data = data,
                                              .bare_point = BarePoint::Allowed}));
  return true;
}

}  // namespace tenspect
