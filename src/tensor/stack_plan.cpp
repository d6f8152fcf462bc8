#include "tensor/stack_plan.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

void require_sound_padding(const Padding& padding) {
  if (padding.multiple < 1) {
    fail(ErrorKind::BadUsage, "cannot pad to a multiple of {}: it must be 1 or more",
         padding.multiple);
  }
  if (padding.length && *padding.length < 0) {
    fail(ErrorKind::BadUsage, "cannot pad to a length of {}: it must be 0 or more",
         *padding.length);
  }
}

/// A pad value written as an integer may be a token id, so it must be stored exactly. One written
/// as a float may be rounded, but not to zero.
bool stands_for_pad_value(const Scalar& stored, const Scalar& wanted) {
  const auto* complex = std::get_if<Complex>(&stored);
  if (complex == nullptr && !std::holds_alternative<double>(stored)) {
    return to_double(stored) == to_double(wanted);
  }
  if (std::holds_alternative<Complex>(wanted)) {
    return true;
  }
  const double real = complex != nullptr ? complex->real : std::get<double>(stored);
  if (std::holds_alternative<double>(wanted)) {
    return (real == 0) == (std::get<double>(wanted) == 0);
  }
  return real == to_double(wanted);
}

}  // namespace

std::size_t joining_axis(const StackOptions& options, std::size_t item_rank) {
  const bool is_new = options.joining == Joining::NewAxis;
  const auto rank = static_cast<std::int64_t>(item_rank) + (is_new ? 1 : 0);
  if (rank == 0) {
    fail(ErrorKind::BadUsage,
         "cannot concatenate scalars, which have no axis (stack them instead)");
  }
  require_within(kRankLimit, rank);
  if (options.axis < -rank || options.axis >= rank) {
    fail(ErrorKind::BadUsage, "cannot {} items of rank {} on axis {} (use an axis from {} to {})",
         is_new ? "stack" : "concatenate", item_rank, options.axis, -rank, rank - 1);
  }
  return resolve_axis(options.axis, static_cast<std::size_t>(rank));
}

std::vector<std::byte> pad_element(DType dtype, const Scalar& value) {
  const std::string text = scalar_text(DType::Float64, value);
  if (kind_of(dtype) == DTypeKind::Quantised) {
    fail("{} cannot hold the pad value {} without a cast", name_of(dtype), text);
  }
  std::vector<std::byte> element(unpacked_width(dtype));
  try {
    encode_scalar(dtype, value, element.data());
  } catch (const Error&) {
    fail("{} cannot hold the pad value {}", name_of(dtype), text);
  }
  const Scalar stored = decode_scalar(dtype, element.data());
  if (!stands_for_pad_value(stored, value)) {
    fail("{} cannot hold the pad value {}: it would become {}", name_of(dtype), text,
         scalar_text(DType::Float64, stored));
  }
  return element;
}

StackPlan::StackPlan(ItemList items, const StackOptions& options)
    : items_(std::move(items)),
      origin_of_(options.origin_of),
      cast_counter_(options.cast_counter),
      joining_(options.joining) {
  if (items_.count == 0) {
    fail("there are no items to stack");
  }
  const ItemRun first = items_.at(0);
  dtype_ = options.dtype.value_or(first.block->values().dtype());
  axis_ = joining_axis(options, first.block->rank());
  if (options.padding && first.block->rank() > 0) {
    require_sound_padding(*options.padding);
    padding_ = options.padding;
  }

  shape_ = first.block->shape(first.row);
  items_.for_each_run([&](std::size_t item, const ItemRun& run) {
    for (std::size_t i = 0; i < (run.block->is_ragged() ? run.count : 1); ++i) {
      require_agreement(item + i, {run.block, run.row + i}, first, options);
      for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
        shape_[axis] = std::max(shape_[axis], run.block->extent(run.row + i, axis));
      }
    }
  });
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    shape_[axis] = padded_extent(axis, shape_[axis]);
  }
  lay_out_slots();
}

void StackPlan::require_agreement(std::size_t item, const ItemRun& run, const ItemRun& first,
                                  const StackOptions& options) const {
  const ItemBlock& block = *run.block;
  const Tensor& values = block.values();
  if (values.dtype() == DType::Opaque) {
    fail("cannot stack item {}: dtype {} has no numbers", item, values.dtype_name());
  }
  if (!options.dtype && values.dtype() != dtype_) {
    fail("cannot stack item {}: its dtype is {}, and that of item 0 is {} (cast them)", item,
         values.dtype_name(), name_of(dtype_));
  }
  if (values.dtype() != dtype_ &&
      (dtype_ == DType::Opaque || kind_of(dtype_) == DTypeKind::Quantised)) {
    fail("cannot cast to {}, which is only ever read (try float32)", name_of(dtype_));
  }
  if (block.rank() != shape_.size()) {
    fail("cannot stack item {}: its shape {} has rank {}, and that of item 0 has rank {}", item,
         list_text(block.shape(run.row)), block.rank(), shape_.size());
  }
  if (padding_) {
    if (padding_->length && padding_->overlong == Overlong::Refuse &&
        block.length(run.row) > *padding_->length) {
      fail("cannot pad item {} to {}: axis 0 is {} (truncate it)", item, *padding_->length,
           block.length(run.row));
    }
    return;
  }
  for (std::size_t axis = 0; axis < block.rank(); ++axis) {
    const bool is_free = joining_ == Joining::ExistingAxis && axis == axis_;
    if (!is_free && block.extent(run.row, axis) != first.block->extent(first.row, axis)) {
      fail("cannot stack item {}: axis {} is {}, and {} in item 0 (pad them)", item, axis,
           block.extent(run.row, axis), first.block->extent(first.row, axis));
    }
  }
}

Tensor StackPlan::tensor(std::size_t item) const {
  return items_.column->tensor(items_.item(item));
}

std::int64_t StackPlan::padded_extent(std::size_t item_axis, std::int64_t extent) const {
  if (!padding_ || item_axis != 0) {
    return extent;
  }
  const std::int64_t length = padding_->length.value_or(extent);
  return checked_multiply(divide_rounding_up(length, padding_->multiple), padding_->multiple);
}

void StackPlan::lay_out_slots() {
  if (joining_ == Joining::NewAxis) {
    shape_.insert(shape_.begin() + static_cast<std::ptrdiff_t>(axis_),
                  static_cast<std::int64_t>(items_.count));
    return;
  }
  slot_starts_.reserve(items_.count + 1);
  slot_starts_.push_back(0);
  items_.for_each_run([&](std::size_t /*item*/, const ItemRun& run) {
    for (std::size_t row = run.row; row < run.row + run.count; ++row) {
      slot_starts_.push_back(
          checked_add(slot_starts_.back(), padded_extent(axis_, run.block->extent(row, axis_))));
    }
  });
  shape_[axis_] = slot_starts_.back();
}

std::int64_t StackPlan::slot_start(std::size_t item) const {
  return slot_starts_.empty() ? static_cast<std::int64_t>(item) : slot_starts_[item];
}

std::size_t StackPlan::item_at(std::int64_t position) const {
  if (slot_starts_.empty()) {
    return static_cast<std::size_t>(position);
  }
  const auto next = std::upper_bound(slot_starts_.begin(), slot_starts_.end(), position);
  return static_cast<std::size_t>(next - slot_starts_.begin()) - 1;
}

Box StackPlan::values_box(std::size_t item) const {
  const ItemRun run = items_.at(item);
  Box box{Index(shape_.size(), 0), run.block->shape(run.row)};
  if (padding_) {
    box.extent[0] = kept_length(box.extent[0]);
  }
  if (joining_ == Joining::NewAxis) {
    box.extent.insert(box.extent.begin() + static_cast<std::ptrdiff_t>(axis_), 1);
  }
  box.start[axis_] = slot_start(item);
  if (padding_ && padding_->side == PadSide::Left) {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::int64_t end = axis == axis_ ? slot_start(item + 1) : shape_[axis];
      box.start[axis] = end - box.extent[axis];
    }
  }
  return box;
}

ItemOrigin StackPlan::origin_of(std::size_t item) const {
  return origin_of_ ? origin_of_(item) : ItemOrigin{tensor(item).provenance().file, {}};
}

}  // namespace tenspect
