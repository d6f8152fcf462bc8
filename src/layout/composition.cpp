#include "layout/composition.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// How many of `count` steps can be taken before the axis that they move along wraps around
/// evenly; all of them if it does not.
std::int64_t steps_before_wrap(const Index& step, std::int64_t count, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (step[axis] != 0) {
      const std::int64_t period = shape[axis] / step[axis];
      const bool wraps_evenly = shape[axis] % step[axis] == 0 && count % period == 0;
      return wraps_evenly ? period : count;
    }
  }
  return count;
}

}  // namespace

Layout Composition::over(const Strides& strides, std::int64_t offset) const {
  const auto distance = [&](const Index& index) {
    return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
  };
  Strides composed(steps.size());
  std::transform(steps.begin(), steps.end(), composed.begin(), distance);
  return {extents, std::move(composed), offset + distance(start)};
}

Box bounds_of(const Composition& composition) {
  Box box{composition.least, composition.greatest};
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    box.extent[axis] += 1 - box.start[axis];
  }
  return box;
}

std::optional<Composition> compose(const Layout& view, const Shape& shape) {
  const Layout fused = fuse_axes(view);
  Composition result;
  result.start = result.least = result.greatest = unravel(view.offset(), shape);
  for (std::size_t view_axis = fused.rank(); view_axis-- > 0;) {
    const bool is_reversed = fused.strides()[view_axis] < 0;
    std::int64_t stride = std::abs(fused.strides()[view_axis]);
    for (std::int64_t left = fused.shape()[view_axis]; left > 1;) {
      Index step = unravel(stride, shape);
      const std::int64_t count = steps_before_wrap(step, left, shape);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        step[axis] = is_reversed ? -step[axis] : step[axis];
        (is_reversed ? result.least : result.greatest)[axis] += step[axis] * (count - 1);
        if (result.least[axis] < 0 || result.greatest[axis] >= shape[axis]) {
          return std::nullopt;
        }
      }
      result.extents.insert(result.extents.begin(), count);
      result.steps.insert(result.steps.begin(), std::move(step));
      left /= count;
      stride *= left > 1 ? count : 1;
    }
  }
  return result;
}

}  // namespace tenspect
