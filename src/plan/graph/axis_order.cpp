#include "plan/graph/axis_order.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "layout/axis_fusion.hpp"

namespace tenspect {

AxisOrder row_major_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder column_major_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Layout dense_layout(const Shape& shape, const AxisOrder& order) {
  Shape stored;
  AxisOrder inverse(order.size());
  for (const std::size_t axis : order) {
    inverse[axis] = stored.size();
    stored.push_back(shape[axis]);
  }
  return Layout::contiguous(std::move(stored)).permuted(inverse);
}

AxisOrder torch_preserved_order(const Layout& layout) {
  const auto magnitude = [&](std::size_t axis) {
    const auto stride = static_cast<std::uint64_t>(layout.strides()[axis]);
    return layout.strides()[axis] < 0 ? 0 - stride : stride;
  };
  // A stride of 0 compares with nothing, so this is no strict order and `std::sort` cannot do it:
  // each axis sinks inwards past the larger strides, and steps over those that it ties with.
  AxisOrder inner_first = column_major_order(layout.rank());
  for (std::size_t next = 1; next < inner_first.size(); ++next) {
    std::size_t place = next;
    for (std::size_t other = next; other-- > 0;) {
      const std::uint64_t own = magnitude(inner_first[place]);
      const std::uint64_t theirs = magnitude(inner_first[other]);
      if (own == 0 || theirs == 0) {
        continue;
      }
      if (theirs < own) {
        break;
      }
      if (theirs > own || layout.shape()[inner_first[other]] > layout.shape()[inner_first[place]]) {
        std::swap(inner_first[other], inner_first[place]);
        place = other;
      }
    }
  }
  return {inner_first.rbegin(), inner_first.rend()};
}

AxisOrder numpy_kept_order(const Layout& layout) {
  return layout.is_contiguous() ? row_major_order(layout.rank()) : axes_by_stride(layout.strides());
}

}  // namespace tenspect
