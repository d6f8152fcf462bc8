#pragma once

#include <optional>
#include <vector>

#include "layout/tiling.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// A view of the row-major elements of some shape, restated in that shape's indices. The view's
/// axes are split where they cross from one axis of the shape into the next, so `extents` lists
/// the same elements in the same order as the view, under a shape that may be finer.
struct Composition {
  Shape extents;
  /// For each of `extents`, how one step along it changes the index.
  std::vector<Index> steps;
  /// The index of the first element.
  Index start;
  /// The least and the greatest index on each axis.
  Index least;
  Index greatest;

  /// Where the elements lie, given where the shape's elements do.
  [[nodiscard]] Layout over(const Strides& strides, std::int64_t offset) const;
};

/// The least box that holds all its elements.
[[nodiscard]] Box bounds_of(const Composition& composition);

/// Empty if no strides can express it, as when a row of `view` wraps around an axis of `shape`
/// part of the way. `view` is not empty and lies inside the shape's elements.
[[nodiscard]] std::optional<Composition> compose(const Layout& view, const Shape& shape);

}  // namespace tenspect
