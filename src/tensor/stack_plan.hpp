#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "layout/tiling.hpp"
#include "tensor/item_column.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// Where each item of a stack goes. Along the joining axis each item has a *slot*; its values
/// take up part of that slot, and padding the rest.
class StackPlan {
 public:
  /// Throws `Error` unless the items agree under `options`.
  StackPlan(ItemList items, const StackOptions& options);

  [[nodiscard]] const ItemList& items() const noexcept { return items_; }
  [[nodiscard]] Tensor tensor(std::size_t item) const;
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] std::size_t axis() const noexcept { return axis_; }
  [[nodiscard]] Joining joining() const noexcept { return joining_; }
  /// Empty for items of rank 0.
  [[nodiscard]] const std::optional<Padding>& padding() const noexcept { return padding_; }

  /// Where the item's slot starts on the joining axis; `items().count` gives the last one's end.
  [[nodiscard]] std::int64_t slot_start(std::size_t item) const;
  /// The item whose slot holds `position` of the joining axis.
  [[nodiscard]] std::size_t item_at(std::int64_t position) const;
  /// An item's first extent after truncation.
  [[nodiscard]] std::int64_t kept_length(std::int64_t length) const {
    return padding_ && padding_->length ? std::min(length, *padding_->length) : length;
  }
  /// The box of the result that the item's values take up.
  [[nodiscard]] Box values_box(std::size_t item) const;
  [[nodiscard]] ItemOrigin origin_of(std::size_t item) const;
  [[nodiscard]] const std::shared_ptr<CastCounter>& cast_counter() const noexcept {
    return cast_counter_;
  }

 private:
  void require_agreement(std::size_t item, const ItemRun& run, const ItemRun& first,
                         const StackOptions& options) const;
  [[nodiscard]] std::int64_t padded_extent(std::size_t item_axis, std::int64_t extent) const;
  void lay_out_slots();

  ItemList items_;
  std::function<ItemOrigin(std::size_t)> origin_of_;
  std::shared_ptr<CastCounter> cast_counter_;
  std::optional<Padding> padding_;
  Shape shape_;
  /// Empty for a new axis, where each slot is one index wide.
  std::vector<std::int64_t> slot_starts_;
  std::size_t axis_ = 0;
  Joining joining_;
  DType dtype_ = DType::Opaque;
};

/// As `BatchStacker::stack`.
[[nodiscard]] Stacked stack_items(ItemList items, TensorLocation location,
                                  const StackOptions& options);

/// The joining axis, counted from 0. Throws `Error` if items of `item_rank` have no such axis.
[[nodiscard]] std::size_t joining_axis(const StackOptions& options, std::size_t item_rank);

/// One unpacked element. Throws `Error` unless `dtype` holds `value` as `Padding` requires.
[[nodiscard]] std::vector<std::byte> pad_element(DType dtype, const Scalar& value);

}  // namespace tenspect
