#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "formats/arrow/arrow_batches.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

/// A leaf of the schema, which is one field of the items. Each list above it is an axis.
struct ArrowColumn {
  /// The names of the structs above it, and its own, joined.
  std::string name;
  /// Its place among the fields of the schema, and then among the children at each level.
  std::vector<std::size_t> path;
  const ArrowField* leaf = nullptr;
  /// Empty if it is numbers, text or nulls.
  std::string unread_reason;
};

/// Throws `Error` if two have one name.
[[nodiscard]] std::vector<ArrowColumn> columns_of(const ArrowSchema& schema);

/// A column's part of one batch.
struct ColumnPart {
  std::vector<ItemBlock> blocks;
  /// By name, for the items that are in no block: each entry of a ragged list, and each null.
  std::vector<std::pair<std::string, Tensor>> entries;
  std::vector<std::string> nulls;
  /// Whether integers or bools became float64, to hold a null.
  bool is_widened = false;
  /// Then it has nothing else.
  bool would_be_rounded = false;
};

/// The place of a batch, and what its tensors are read with.
struct BatchContext {
  std::size_t first_item = 0;
  std::shared_ptr<const Provenance> provenance;
  DecodingBudget* budget = nullptr;
};

[[nodiscard]] ColumnPart read_number_column(const ArrowBatch& batch, const ArrowColumn& column,
                                            const BatchContext& context);

/// Adds each item's text under its name. Returns false once that takes more than `room_bytes`, from
/// which it subtracts.
[[nodiscard]] bool read_text_column(const ArrowBatch& batch, const ArrowColumn& column,
                                    const BatchContext& context, std::int64_t& room_bytes,
                                    Metadata& metadata);

}  // namespace tenspect
