#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "plan/graph/axis_order.hpp"

namespace tenspect {

/// Two axes, with only unit axes between them, that cannot merge into one:
/// `strides[outer] != shape[inner] * strides[inner]`.
struct Seam {
  std::size_t outer = 0;
  std::size_t inner = 0;
  /// The product of the extents from `inner` on.
  std::int64_t elements_inside = 0;

  friend bool operator==(const Seam&, const Seam&) = default;
};

/// The seams between the axes taken in `order`, outermost first. An empty layout has none.
[[nodiscard]] std::vector<Seam> seams_of(const Layout& layout, const AxisOrder& order);

/// The seams that fall inside an axis of `to`. A view exists exactly when there are none.
[[nodiscard]] std::vector<Seam> blocking_seams(const Layout& from, const Shape& to);

/// For each axis, the product of the extents from it on.
[[nodiscard]] std::vector<std::int64_t> trailing_products(const Shape& shape);

}  // namespace tenspect
