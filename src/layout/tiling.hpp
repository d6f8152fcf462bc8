#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tenspect/layout.hpp"

namespace tenspect {

/// The indices from `start` up to `start + extent`, on each axis.
struct Box {
  Index start;
  Shape extent;

  [[nodiscard]] std::int64_t element_count() const;
  /// The tensor's index of the element at row-major position `position` in the box.
  [[nodiscard]] Index index_of(std::int64_t position) const;
};

/// The indices that lie in both boxes; it may be empty.
[[nodiscard]] Box box_intersection(Box first, const Box& second);
[[nodiscard]] Box box_relative_to(Box box, const Index& origin);

/// The part of `layout` that lies in `box`.
[[nodiscard]] Layout restricted(const Layout& layout, const Box& box);

/// A shape cut into equal boxes, smaller at its edges, and numbered in row-major order.
/// An empty shape has none.
class Tiling {
 public:
  Tiling(Shape shape, Shape tile);
  /// The first box along each axis is shorter by `phase`, which is less than `tile`.
  Tiling(Shape shape, Shape tile, Index phase);

  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] Box operator[](std::int64_t number) const;
  /// How many elements the boxes before `box`, which is one of them, hold.
  [[nodiscard]] std::int64_t elements_before(const Box& box) const;
  /// No box is larger.
  [[nodiscard]] const Shape& tile() const noexcept { return tile_; }

 private:
  Shape shape_;
  Shape tile_;
  /// Empty if it is 0 throughout.
  Index phase_;
  std::int64_t size_ = 0;
};

/// Boxes of at most `max_elements` that follow one another in row-major order.
[[nodiscard]] Tiling row_major_tiling(const Shape& shape, std::int64_t max_elements);

/// One side of a pass over a shape.
struct TileOperand {
  Strides strides;
  /// The length of run that this side deserves, relative to the others.
  std::int64_t weight = 1;
};

/// Boxes of at most `max_elements` in which every operand gets runs as long as can be shared out.
[[nodiscard]] Tiling balanced_tiling(const Shape& shape, std::span<const TileOperand> operands,
                                     std::int64_t max_elements);

/// How many neighbouring elements a box of `extent` reads at a time under `strides`.
[[nodiscard]] std::int64_t run_length(const Shape& extent, const Strides& strides);

}  // namespace tenspect
