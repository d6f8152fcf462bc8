#pragma once

#include <cstddef>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Keeps index 0 of each axis that has stride 0. Every value stays, in the same proportion.
[[nodiscard]] inline Layout without_broadcast(const Layout& layout) {
  Layout distinct = layout;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides()[axis] == 0 && layout.shape()[axis] > 1) {
      distinct = distinct.sliced(axis, 0, 1);
    }
  }
  return distinct;
}

}  // namespace tenspect
