#include "plan/advice/seams.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

namespace tenspect {

std::vector<Seam> seams_of(const Layout& layout, const AxisOrder& order) {
  std::vector<Seam> seams;
  std::int64_t elements_inside = layout.element_count();
  if (elements_inside == 0) {
    return seams;
  }
  std::optional<std::size_t> outer;
  for (const std::size_t axis : order) {
    const std::int64_t extent = layout.shape()[axis];
    if (extent == 1) {
      continue;
    }
    std::int64_t needed = 0;
    if (outer && (__builtin_mul_overflow(extent, layout.strides()[axis], &needed) ||
                  needed != layout.strides()[*outer])) {
      seams.push_back({*outer, axis, elements_inside});
    }
    outer = axis;
    elements_inside /= extent;
  }
  return seams;
}

std::vector<Seam> blocking_seams(const Layout& from, const Shape& to) {
  const std::vector<std::int64_t> edges = trailing_products(to);
  std::vector<Seam> seams = seams_of(from, row_major_order(from.rank()));
  std::erase_if(seams, [&](const Seam& seam) {
    return std::find(edges.begin(), edges.end(), seam.elements_inside) != edges.end();
  });
  return seams;
}

std::vector<std::int64_t> trailing_products(const Shape& shape) {
  std::vector<std::int64_t> products(shape.size());
  std::partial_sum(shape.rbegin(), shape.rend(), products.rbegin(), std::multiplies<>());
  return products;
}

}  // namespace tenspect
