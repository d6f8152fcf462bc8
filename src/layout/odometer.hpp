#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/limits.hpp"

namespace tenspect {

/// One axis of a loop that walks two buffers.
struct LoopAxis {
  std::int64_t extent;
  std::int64_t from_stride;
  std::int64_t to_stride;
};

/// Calls `visit(from, to)` with both positions at every index of `axes`, in row-major order.
/// No extent is 0. With no axes there is one call.
template <class Visit>
void for_each_position(std::span<const LoopAxis> axes, std::int64_t from, std::int64_t to,
                       const Visit& visit) {
  std::array<std::int64_t, kRankLimit.maximum> index{};
  while (true) {
    visit(from, to);
    std::size_t axis = axes.size();
    for (; axis > 0 && index[axis - 1] + 1 == axes[axis - 1].extent; --axis) {
      from -= index[axis - 1] * axes[axis - 1].from_stride;
      to -= index[axis - 1] * axes[axis - 1].to_stride;
      index[axis - 1] = 0;
    }
    if (axis == 0) {
      return;
    }
    ++index[axis - 1];
    from += axes[axis - 1].from_stride;
    to += axes[axis - 1].to_stride;
  }
}

}  // namespace tenspect
