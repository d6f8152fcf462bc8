#include "formats/arrow/arrow_schema.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <string_view>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

// Positions in the tables of Arrow's Schema.fbs. A union takes two: its type, and its value.
enum SchemaSlot : int { kSchemaEndianness, kSchemaFields, kSchemaMetadata };
enum FieldSlot : int {
  kFieldName = 0,
  kFieldTypeCode = 2,
  kFieldType,
  kFieldDictionary,
  kFieldChildren,
  kFieldMetadata
};

struct ArrowType {
  std::string_view name;
  ArrowKind kind;
  std::size_t buffer_count;
  DType dtype = DType::Int32;
};

/// In the order of the union `Type`, from 1. The validity bitmap is among the buffers.
constexpr auto kArrowTypes = std::to_array<ArrowType>({
    {"null", ArrowKind::Null, 0},
    {"int", ArrowKind::Number, 2},
    {"float", ArrowKind::Number, 2},
    {"binary", ArrowKind::Unread, 3},
    {"string", ArrowKind::Text, 3},
    {"bool", ArrowKind::Number, 2, DType::Bool},
    {"decimal", ArrowKind::Unread, 2},
    {"date", ArrowKind::Unread, 2},
    {"time", ArrowKind::Unread, 2},
    {"timestamp", ArrowKind::Unread, 2},
    {"interval", ArrowKind::Unread, 2},
    {"list", ArrowKind::List, 2},
    {"struct", ArrowKind::Struct, 1},
    {"union", ArrowKind::Unread, 1},
    {"fixed_size_binary", ArrowKind::Unread, 2},
    {"fixed_size_list", ArrowKind::FixedList, 1},
    {"map", ArrowKind::Unread, 2},
    {"duration", ArrowKind::Unread, 2},
    {"large_binary", ArrowKind::Unread, 3},
    {"large_string", ArrowKind::Text, 3, DType::Int64},
    {"large_list", ArrowKind::List, 2, DType::Int64},
    {"run_end_encoded", ArrowKind::Unread, 0},
    {"binary_view", ArrowKind::Unread, 2},
    {"string_view", ArrowKind::TextView, 2},
    {"list_view", ArrowKind::Unread, 3},
    {"large_list_view", ArrowKind::Unread, 3},
});

DType arrow_integer_dtype(const FlatTable& type) {
  constexpr std::array kDTypes{DType::UInt8,  DType::Int8,  DType::UInt16, DType::Int16,
                               DType::UInt32, DType::Int32, DType::UInt64, DType::Int64};
  const auto bits = static_cast<std::uint32_t>(type.integer<std::int32_t>(0));
  if (!std::has_single_bit(bits) || bits < 8 || bits > 64) {
    fail("the file is damaged: an integer type has {} bits", bits);
  }
  return kDTypes.at(2 * std::countr_zero(bits / 8) + (type.integer<std::uint8_t>(1) != 0 ? 1 : 0));
}

DType arrow_float_dtype(const FlatTable& type) {
  constexpr std::array kDTypes{DType::Float16, DType::Float32, DType::Float64};
  const std::int16_t precision = type.integer<std::int16_t>(0);
  if (precision < 0 || precision >= std::ssize(kDTypes)) {
    fail(ErrorKind::Unsupported, "the float precision {} is unknown", precision);
  }
  return kDTypes.at(precision);
}

std::string arrow_metadata_at(const std::vector<FlatTable>& entries, std::string_view key) {
  const auto found =
      std::ranges::find(entries, key, [](const auto& each) { return each.string(0); });
  return found == entries.end() ? "" : found->string(1);
}

/// The list of integers under `key` of a JSON object; nothing if there is none.
std::optional<Shape> integers_under(const JsonTree& object, std::string_view key) {
  const auto list = std::ranges::find(object.children, key, &JsonTree::key);
  if (list == object.children.end() || list->kind != JsonTree::Kind::List) {
    return std::nullopt;
  }
  require_within(kRankLimit, std::ssize(list->children));
  Shape integers;
  for (const JsonTree& entry : list->children) {
    integers.push_back(to_integer(entry.text).value_or(-1));
  }
  return integers;
}

void read_tensor_extension(const std::string& text, ArrowField& field) {
  const JsonTree object = parse_json_tree(text, "its fixed_shape_tensor");
  field.tensor_shape = integers_under(object, "shape");
  if (!field.tensor_shape || field.kind != ArrowKind::FixedList ||
      Layout::contiguous(*field.tensor_shape).element_count() != field.list_size) {
    fail("the file is damaged: the fixed_shape_tensor {} does not suit its storage", excerpt(text));
  }
  Shape axes(field.tensor_shape->size());
  std::iota(axes.begin(), axes.end(), 0);
  const Shape permutation = integers_under(object, "permutation").value_or(axes);
  if (!std::ranges::is_permutation(permutation, axes)) {
    fail("the file is damaged: {} is no permutation of its axes", list_text(permutation));
  }
  field.tensor_axes.assign(permutation.begin(), permutation.end());
}

ArrowField read_arrow_field(const FlatTable& table, std::int64_t depth) {
  require_within(kNestingLimit, depth);
  ArrowField field{table.string(kFieldName)};
  const std::size_t code = table.integer<std::uint8_t>(kFieldTypeCode);
  if (code == 0 || code > kArrowTypes.size()) {
    fail(ErrorKind::Unsupported, "'{}' has the unknown Arrow type {}", excerpt(field.name), code);
  }
  const ArrowType& known = kArrowTypes.at(code - 1);
  const FlatTable type = table.table(kFieldType);
  field.kind = known.kind;
  field.type_name = known.name;
  field.is_view = known.name == "binary_view" || known.name == "string_view";
  const bool is_dense_union = known.name == "union" && type.integer<std::int16_t>(0) != 0;
  field.buffer_count = known.buffer_count + (is_dense_union ? 1 : 0);
  field.dtype = known.name == "int"     ? arrow_integer_dtype(type)
                : known.name == "float" ? arrow_float_dtype(type)
                                        : known.dtype;
  field.list_size = field.kind == ArrowKind::FixedList ? type.integer<std::int32_t>(0) : 0;
  for (const FlatTable& child : table.tables(kFieldChildren)) {
    field.children.push_back(read_arrow_field(child, depth + 1));
  }
  const bool is_list = field.kind == ArrowKind::List || field.kind == ArrowKind::FixedList;
  if (field.list_size < 0 || (is_list && field.children.size() != 1)) {
    fail("the file is damaged: '{}' is not a valid list type", excerpt(field.name));
  }
  if (const FlatTable dictionary = table.table(kFieldDictionary); dictionary.is_present()) {
    field.dictionary_id = dictionary.integer<std::int64_t>(0);
    const FlatTable index = dictionary.table(1);
    field.index_dtype = index.is_present() ? arrow_integer_dtype(index) : DType::Int32;
  }
  // Any other extension means what its storage does, as the ArrayND of `datasets` is nested lists.
  const std::vector<FlatTable> metadata = table.tables(kFieldMetadata);
  if (arrow_metadata_at(metadata, "ARROW:extension:name") == "arrow.fixed_shape_tensor") {
    in_context({}, field.name, [&] {
      read_tensor_extension(arrow_metadata_at(metadata, "ARROW:extension:metadata"), field);
    });
  }
  return field;
}

}  // namespace

ArrowSchema read_arrow_schema(const FlatTable& schema) {
  if (schema.integer<std::int16_t>(kSchemaEndianness) != 0) {
    fail(ErrorKind::Unsupported, "big-endian Arrow is not read (save it again with pyarrow)");
  }
  ArrowSchema result;
  for (const FlatTable& field : schema.tables(kSchemaFields)) {
    result.fields.push_back(read_arrow_field(field, 1));
  }
  for (const FlatTable& entry : schema.tables(kSchemaMetadata)) {
    result.metadata.push_back({entry.string(0), {entry.string(1)}});
  }
  return result;
}

}  // namespace tenspect
