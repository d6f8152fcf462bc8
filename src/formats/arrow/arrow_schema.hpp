#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/arrow/flat_table.hpp"
#include "tenspect/layout.hpp"
#include "tenspect/metadata.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

enum class ArrowKind : std::uint8_t {
  /// Its dtype may be `Bool`, which takes a bit.
  Number,
  Text,
  /// Text as 16-byte views into any number of buffers.
  TextView,
  Null,
  List,
  FixedList,
  Struct,
  Unread,
};

/// A column, or a part of one.
struct ArrowField {
  std::string name;
  ArrowKind kind = ArrowKind::Unread;
  /// For a message.
  std::string type_name;
  /// How many buffers an array of it has in a batch; a view has any number more.
  std::size_t buffer_count = 0;
  bool is_view = false;
  /// Of a number, or of the offsets of a list or of text.
  DType dtype = DType::Int32;
  std::int64_t list_size = 0;
  /// A `fixed_shape_tensor`'s extents as they are stored, and the order in which they are meant.
  std::optional<Shape> tensor_shape;
  std::vector<std::size_t> tensor_axes;
  /// Set where a batch has only indices, of this dtype, into a dictionary of such values.
  std::optional<std::int64_t> dictionary_id;
  DType index_dtype = DType::Int32;
  std::vector<ArrowField> children;
};

struct ArrowSchema {
  std::vector<ArrowField> fields;
  Metadata metadata;
};

/// Throws `Error` on a type whose layout is unknown, as no later column could be found.
[[nodiscard]] ArrowSchema read_arrow_schema(const FlatTable& schema);

}  // namespace tenspect
