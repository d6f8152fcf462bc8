#include "tenspect/layout.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// How far the positions reach below and above the first element's.
struct Reach {
  std::int64_t below = 0;
  std::int64_t above = 0;
};

Reach reach_of(const Shape& shape, const Strides& strides) {
  if (shape.size() != strides.size()) {
    fail("the shape {} has {} axes, but the strides {} have {}", list_text(shape), shape.size(),
         list_text(strides), strides.size());
  }
  const bool is_empty = element_count_of(shape) == 0;
  Reach reach;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t step =
        strides[axis] < 0 ? checked_subtract(0, strides[axis]) : strides[axis];
    std::int64_t& side = strides[axis] < 0 ? reach.below : reach.above;
    side = is_empty ? 0 : checked_add(side, checked_multiply(shape[axis] - 1, step));
  }
  return reach;
}

void require_axis(std::size_t axis, std::size_t rank) {
  if (axis >= rank) {
    fail("axis {} is out of range for rank {}", axis, rank);
  }
}

}  // namespace

Layout::Layout(Shape shape, Strides strides, std::int64_t offset)
    : shape_(std::move(shape)), strides_(std::move(strides)), offset_(offset) {
  const Reach reach = reach_of(shape_, strides_);
  if (offset_ < reach.below) {
    fail("the shape {} with strides {} needs an offset of at least {}, not {}", list_text(shape_),
         list_text(strides_), reach.below, offset_);
  }
  static_cast<void>(checked_add(checked_add(offset_, reach.above), 1));
}

Layout Layout::contiguous(Shape shape) {
  static_cast<void>(element_count_of(shape));
  Strides strides(shape.size());
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return {std::move(shape), std::move(strides), 0};
}

Layout Layout::column_major(Shape shape) {
  static_cast<void>(element_count_of(shape));
  Strides strides = contiguous(Shape(shape.rbegin(), shape.rend())).strides_;
  std::reverse(strides.begin(), strides.end());
  return {std::move(shape), std::move(strides), 0};
}

Layout Layout::strided(Shape shape, Strides strides) {
  const std::int64_t offset = reach_of(shape, strides).below;
  return {std::move(shape), std::move(strides), offset};
}

std::int64_t Layout::element_count() const noexcept {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape_) {
    count *= extent;
  }
  return count;
}

bool Layout::is_contiguous() const noexcept {
  std::int64_t step = 1;
  for (std::size_t axis = rank(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != step) {
      return element_count() == 0;
    }
    step *= shape_[axis];
  }
  return true;
}

std::int64_t Layout::storage_begin() const noexcept {
  if (element_count() == 0) {
    return 0;
  }
  std::int64_t position = offset_;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    position += (shape_[axis] - 1) * std::min<std::int64_t>(strides_[axis], 0);
  }
  return position;
}

std::int64_t Layout::storage_end() const noexcept {
  if (element_count() == 0) {
    return 0;
  }
  std::int64_t position = offset_;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    position += (shape_[axis] - 1) * std::max<std::int64_t>(strides_[axis], 0);
  }
  return position + 1;
}

std::int64_t Layout::position_of(const Index& index) const {
  const auto is_inside = [](std::int64_t at, std::int64_t extent) {
    return at >= 0 && at < extent;
  };
  if (!std::equal(index.begin(), index.end(), shape_.begin(), shape_.end(), is_inside)) {
    fail("the index {} is outside the shape {}", list_text(index), list_text(shape_));
  }
  std::int64_t position = offset_;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    position += index[axis] * strides_[axis];
  }
  return position;
}

Layout Layout::transposed(std::size_t first_axis, std::size_t second_axis) const {
  require_axis(std::max(first_axis, second_axis), rank());
  Layout result = *this;
  std::swap(result.shape_[first_axis], result.shape_[second_axis]);
  std::swap(result.strides_[first_axis], result.strides_[second_axis]);
  return result;
}

Layout Layout::permuted(const std::vector<std::size_t>& axes) const {
  if (axes.size() != rank()) {
    fail("a permutation of rank {} needs {} axes, not {}", rank(), rank(), axes.size());
  }
  Layout result = *this;
  std::vector<bool> is_taken(rank());
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    require_axis(axes[axis], rank());
    if (is_taken[axes[axis]]) {
      fail("axis {} appears twice in a permutation", axes[axis]);
    }
    is_taken[axes[axis]] = true;
    result.shape_[axis] = shape_[axes[axis]];
    result.strides_[axis] = strides_[axes[axis]];
  }
  return result;
}

Layout Layout::sliced(std::size_t axis, std::int64_t start, std::int64_t count,
                      std::int64_t step) const {
  require_axis(axis, rank());
  if (count > 0) {
    const std::int64_t last = checked_add(start, checked_multiply(count - 1, step));
    if (std::min(start, last) < 0 || std::max(start, last) >= shape_[axis]) {
      fail("indices {} to {} are out of range for axis {} with extent {}", start, last, axis,
           shape_[axis]);
    }
  }
  Shape shape = shape_;
  Strides strides = strides_;
  shape[axis] = count;
  // A huge step is valid where it is never taken, as in `[::2**62]`.
  std::int64_t stride = 0;
  const bool overflows = __builtin_mul_overflow(strides_[axis], step, &stride);
  strides[axis] = overflows ? strides_[axis] : stride;
  const std::int64_t offset = checked_add(offset_, checked_multiply(start, strides_[axis]));
  // Only an empty result can start below 0, and it reads nothing.
  return {std::move(shape), std::move(strides), std::max<std::int64_t>(offset, 0)};
}

Layout Layout::selected(std::size_t axis, std::int64_t index) const {
  require_axis(axis, rank());
  if (index < 0 || index >= shape_[axis]) {
    fail("index {} is out of range for axis {} with extent {}", index, axis, shape_[axis]);
  }
  Layout result = sliced(axis, index, 1);
  result.shape_.erase(result.shape_.begin() + static_cast<std::ptrdiff_t>(axis));
  result.strides_.erase(result.strides_.begin() + static_cast<std::ptrdiff_t>(axis));
  return result;
}

Layout Layout::unsqueezed(std::size_t axis) const {
  require_axis(axis, rank() + 1);
  Shape shape = shape_;
  Strides strides = strides_;
  const std::int64_t stride = axis < rank() ? checked_multiply(shape_[axis], strides_[axis]) : 1;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  strides.insert(strides.begin() + static_cast<std::ptrdiff_t>(axis), stride);
  return {std::move(shape), std::move(strides), offset_};
}

}  // namespace tenspect
