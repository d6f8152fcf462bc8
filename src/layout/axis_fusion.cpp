#include "layout/axis_fusion.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tenspect {

std::vector<Layout> fuse_axes(std::span<const Layout> layouts) {
  const Shape& shape = layouts.front().shape();
  Shape extents;
  std::vector<Strides> strides(layouts.size());
  const auto continues_last = [&](std::size_t axis) {
    for (std::size_t side = 0; side < layouts.size(); ++side) {
      std::int64_t reach = 0;
      if (__builtin_mul_overflow(layouts[side].strides()[axis], shape[axis], &reach) ||
          reach != strides[side].back()) {
        return false;
      }
    }
    return true;
  };
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) {
      continue;
    }
    const bool merges = !extents.empty() && continues_last(axis);
    extents.resize(extents.size() + (merges ? 0 : 1), 1);
    extents.back() *= shape[axis];
    for (std::size_t side = 0; side < layouts.size(); ++side) {
      strides[side].resize(extents.size());
      strides[side].back() = layouts[side].strides()[axis];
    }
  }
  extents.resize(std::max<std::size_t>(extents.size(), 1), 1);
  std::vector<Layout> fused;
  fused.reserve(layouts.size());
  for (std::size_t side = 0; side < layouts.size(); ++side) {
    strides[side].resize(extents.size(), 1);
    fused.emplace_back(extents, std::move(strides[side]), layouts[side].offset());
  }
  return fused;
}

Layout fuse_axes(const Layout& layout) { return std::move(fuse_axes(std::span(&layout, 1))[0]); }

std::vector<std::size_t> axes_by_stride(const Strides& strides) {
  std::vector<std::size_t> axes(strides.size());
  std::iota(axes.begin(), axes.end(), std::size_t{0});
  std::sort(axes.begin(), axes.end(), [&](std::size_t left, std::size_t right) {
    const std::int64_t left_step = std::abs(strides[left]);
    const std::int64_t right_step = std::abs(strides[right]);
    return left_step != right_step ? left_step > right_step : left < right;
  });
  return axes;
}

}  // namespace tenspect
