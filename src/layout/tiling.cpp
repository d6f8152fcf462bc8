#include "layout/tiling.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/checked.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// The order in which an operand wants a tile's axes to grow: nearest neighbours first. A
/// broadcast axis makes no run longer, so it comes last.
std::vector<std::size_t> growth_order(const Strides& strides) {
  std::vector<std::size_t> axes = axes_by_stride(strides);
  std::reverse(axes.begin(), axes.end());
  std::stable_partition(axes.begin(), axes.end(),
                        [&](std::size_t axis) { return strides[axis] != 0; });
  return axes;
}

struct Growth {
  std::size_t axis = 0;
  /// The operand's run so far, over its weight.
  double satisfaction = 0;
};

/// For a tile that is not yet the whole shape.
Growth next_growth(const std::vector<std::size_t>& order, std::int64_t weight, const Shape& shape,
                   const Shape& tile) {
  Growth growth{0, 1 / static_cast<double>(weight)};
  for (const std::size_t axis : order) {
    growth = {axis, growth.satisfaction * static_cast<double>(tile[axis])};
    if (tile[axis] < shape[axis]) {
      break;
    }
  }
  return growth;
}

}  // namespace

std::int64_t Box::element_count() const { return element_count_of(extent); }

Index Box::index_of(std::int64_t position) const {
  Index index = unravel(position, extent);
  std::transform(index.begin(), index.end(), start.begin(), index.begin(), std::plus<>());
  return index;
}

Box box_intersection(Box first, const Box& second) {
  for (std::size_t axis = 0; axis < first.start.size(); ++axis) {
    const std::int64_t end =
        std::min(first.start[axis] + first.extent[axis], second.start[axis] + second.extent[axis]);
    first.start[axis] = std::max(first.start[axis], second.start[axis]);
    first.extent[axis] = std::max<std::int64_t>(end - first.start[axis], 0);
  }
  return first;
}

Box box_relative_to(Box box, const Index& origin) {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    box.start[axis] -= origin[axis];
  }
  return box;
}

Layout restricted(const Layout& layout, const Box& box) {
  return {box.extent, layout.strides(),
          box.element_count() == 0 ? layout.offset() : layout.position_of(box.start)};
}

Tiling::Tiling(Shape shape, Shape tile) : Tiling(std::move(shape), std::move(tile), {}) {}

Tiling::Tiling(Shape shape, Shape tile, Index phase)
    : shape_(std::move(shape)), tile_(std::move(tile)), phase_(std::move(phase)), size_(1) {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    std::int64_t& extent = tile_[axis];
    if (!phase_.empty() && extent > shape_[axis]) {
      // The one cut that may fall inside the shape stays where it is.
      phase_[axis] = std::max<std::int64_t>(phase_[axis] - (extent - shape_[axis]), 0);
    }
    extent = std::min(std::max<std::int64_t>(extent, 1), shape_[axis]);
    const std::int64_t span = shape_[axis] + (phase_.empty() ? 0 : phase_[axis]);
    size_ *= shape_[axis] == 0 ? 0 : divide_rounding_up(span, extent);
  }
}

Box Tiling::operator[](std::int64_t number) const {
  Box box{Index(shape_.size()), Shape(shape_.size())};
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::int64_t phase = phase_.empty() ? 0 : phase_[axis];
    const std::int64_t along = divide_rounding_up(shape_[axis] + phase, tile_[axis]);
    const std::int64_t start = number % along * tile_[axis] - phase;
    box.start[axis] = std::max<std::int64_t>(start, 0);
    box.extent[axis] = std::min(tile_[axis], shape_[axis] - start) - (box.start[axis] - start);
    number /= along;
  }
  return box;
}

std::int64_t Tiling::elements_before(const Box& box) const {
  std::int64_t count = 0;
  std::int64_t inner = 1;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    count = box.start[axis] * inner + box.extent[axis] * count;
    inner *= shape_[axis];
  }
  return count;
}

Tiling row_major_tiling(const Shape& shape, std::int64_t max_elements) {
  Shape tile(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    tile[axis] = std::max<std::int64_t>(std::min(shape[axis], max_elements), 1);
    max_elements /= tile[axis];
  }
  return {shape, std::move(tile)};
}

Tiling balanced_tiling(const Shape& shape, std::span<const TileOperand> operands,
                       std::int64_t max_elements) {
  if (element_count_of(shape) <= std::max<std::int64_t>(max_elements, 1)) {
    return {shape, shape};
  }
  std::vector<std::vector<std::size_t>> orders;
  for (const TileOperand& operand : operands) {
    orders.push_back(growth_order(operand.strides));
  }
  // Doubles one axis at a time, always for the operand that is worst off.
  Shape tile(shape.size(), 1);
  while (true) {
    Growth worst = next_growth(orders[0], operands[0].weight, shape, tile);
    for (std::size_t side = 1; side < operands.size(); ++side) {
      const Growth growth = next_growth(orders[side], operands[side].weight, shape, tile);
      worst = growth.satisfaction < worst.satisfaction ? growth : worst;
    }
    std::int64_t& extent = tile[worst.axis];
    const std::int64_t room = max_elements / (element_count_of(tile) / extent);
    const std::int64_t grown = std::min({2 * extent, shape[worst.axis], room});
    if (grown <= extent) {
      return {shape, std::move(tile)};
    }
    extent = grown;
  }
}

std::int64_t run_length(const Shape& extent, const Strides& strides) {
  // A view that steps by a few elements is read straight through, gaps and all.
  constexpr std::int64_t kNearStride = 64;
  std::int64_t run = 1;
  std::int64_t reach = kNearStride;
  for (const std::size_t axis : growth_order(strides)) {
    if (extent[axis] > 1) {
      if (std::abs(strides[axis]) > reach) {
        break;
      }
      run *= extent[axis];
      if (__builtin_mul_overflow(std::abs(strides[axis]), extent[axis], &reach)) {
        break;
      }
    }
  }
  return run;
}

}  // namespace tenspect
