#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// A dataset is items with fields. A `Tensor` and a name for each field of each item take 400
// bytes, so items are held as Arrow holds them: many in one tensor, with at most an offset each.

/// An item's number fits 32 bits.
inline constexpr Limit kItemLimit{"items", 4'000'000'000};

using Positions = std::shared_ptr<const std::vector<std::uint32_t>>;

/// One field of some items, which share a dtype and every extent but the first. Each is a *row*.
class ItemBlock {
 public:
  /// `values` is the one item.
  [[nodiscard]] static ItemBlock whole(Tensor values, std::size_t item);
  /// Row `i` is `values[i]`.
  [[nodiscard]] static ItemBlock rows(Tensor values, std::size_t first_item);
  /// Row `i` is `values[starts[i]:starts[i + 1]]`, from 0 up to all of the first axis.
  [[nodiscard]] static ItemBlock segments(const Tensor& values, Positions starts,
                                          std::size_t first_item);

  /// Makes row `i` the item `first_item() + offsets[i]`. They rise, from 0.
  void scatter(std::vector<std::uint32_t> offsets);
  /// Adds to the number of each item.
  void shift(std::size_t item_count) { first_item_ += item_count; }
  /// Saves memory where the block before, which set `last`, has the same lengths.
  void share_starts(Positions& last);
  /// The same items, cut from `values`, which has the same shape.
  [[nodiscard]] ItemBlock with_values(Tensor values) const;
  /// The same items, each of the empty `shape` and of no stated dtype.
  [[nodiscard]] ItemBlock emptied(const Shape& shape) const;

  [[nodiscard]] const Tensor& values() const noexcept { return values_; }
  [[nodiscard]] bool is_whole() const noexcept { return is_whole_; }
  [[nodiscard]] bool is_ragged() const noexcept { return starts_ != nullptr; }
  [[nodiscard]] bool is_scattered() const noexcept { return offsets_ != nullptr; }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t first_item() const noexcept { return first_item_; }
  [[nodiscard]] std::size_t item(std::size_t row) const {
    return first_item_ + (offsets_ ? (*offsets_)[row] : row);
  }
  /// The first row whose item is `item` or later; `item` is not before the first.
  [[nodiscard]] std::size_t row_from(std::size_t item) const;

  [[nodiscard]] std::size_t rank() const { return values_.rank() - row_axes(); }
  [[nodiscard]] std::int64_t extent(std::size_t row, std::size_t axis) const {
    return starts_ && axis == 0 ? (*starts_)[row + 1] - (*starts_)[row]
                                : values_.shape()[axis + row_axes()];
  }
  /// A row's first extent, or 1 for a scalar.
  [[nodiscard]] std::int64_t length(std::size_t row) const {
    return rank() == 0 ? 1 : extent(row, 0);
  }
  /// Where a row starts along the first axis of `values`, unless the block is whole.
  [[nodiscard]] std::int64_t start(std::size_t row) const {
    return static_cast<std::int64_t>(starts_ ? (*starts_)[row] : row);
  }
  /// The elements of a row for each unit of its length.
  [[nodiscard]] std::int64_t inner_count() const;
  [[nodiscard]] Shape shape(std::size_t row) const;
  [[nodiscard]] Tensor tensor(std::size_t row) const;
  /// A view whose elements, in row-major order, are those of `count` rows from `row` on.
  [[nodiscard]] Tensor part(std::size_t row, std::size_t count) const;

 private:
  ItemBlock(Tensor values, std::size_t first_item)
      : values_(std::move(values)), first_item_(first_item) {}

  [[nodiscard]] std::size_t row_axes() const { return is_whole_ || starts_ ? 0 : 1; }

  Tensor values_;
  Positions starts_;
  Positions offsets_;
  std::size_t first_item_;
  bool is_whole_ = false;
};

/// Successive rows of one block.
struct ItemRun {
  const ItemBlock* block = nullptr;
  std::size_t row = 0;
  std::size_t count = 1;
};

/// One field of all the items that have it.
class ItemColumn {
 public:
  /// No item is in two blocks.
  explicit ItemColumn(std::vector<ItemBlock> blocks);

  /// In the order of their first items; none is empty.
  [[nodiscard]] const std::vector<ItemBlock>& blocks() const noexcept { return blocks_; }
  /// How many items have the field.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Its block is null if the item lacks the field.
  [[nodiscard]] ItemRun find(std::size_t item) const;
  /// The item has the field.
  [[nodiscard]] Tensor tensor(std::size_t item) const;
  /// The first item of each dtype, basis of that dtype, and shape; in rising order.
  [[nodiscard]] std::vector<std::size_t> first_of_each_form() const;

 private:
  std::vector<ItemBlock> blocks_;
  /// By item, where blocks interleave; else empty.
  std::vector<std::uint32_t> block_numbers_;
  std::size_t size_ = 0;
};

/// Some of a column's items, in any order.
struct ItemList {
  std::shared_ptr<const ItemColumn> column;
  /// Null stands for 0, 1, 2, ...
  Positions order;
  /// The part of `order` that is listed.
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] static ItemList of(std::vector<Tensor> tensors);

  [[nodiscard]] std::size_t item(std::size_t position) const {
    return order ? (*order)[first + position] : first + position;
  }
  [[nodiscard]] ItemRun at(std::size_t position) const { return column->find(item(position)); }
  /// The longest run that starts at `position`, and ends by `end`.
  [[nodiscard]] ItemRun run_at(std::size_t position, std::size_t end) const;

  /// Calls `visit(position, run)` for the runs that make up the list.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (std::size_t position = 0; position < count;) {
      const ItemRun run = run_at(position, count);
      visit(position, run);
      position += run.count;
    }
  }
};

/// See `TensorFile::tables`. Item `i` has the names `PREFIX.i.FIELD`.
struct ItemTable {
  struct Field {
    /// Empty where an item is one tensor.
    std::string name;
    std::vector<ItemBlock> blocks;
  };

  std::string prefix;
  std::vector<Field> fields;
  /// Those that are text in some item; the text is not kept.
  std::vector<std::string> text_fields;
  /// Whether the file's tensors hold the same values, a field in each. The table then only serves
  /// `FILE::NAME`.
  bool is_listed_whole = false;

  [[nodiscard]] std::string name_of(std::size_t item, const std::string& field) const;
};

/// An item of a table as it is listed: over its own bytes, so that it seems neither to share the
/// block's storage nor to leave the rest of that unused.
[[nodiscard]] Tensor listed_item(const Tensor& item);

}  // namespace tenspect
