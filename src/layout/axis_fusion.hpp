#pragma once

#include <span>
#include <vector>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Drops unit axes and merges the neighbours that can merge in every one of `layouts`, which
/// share a shape. Each result visits the same positions in the same order as its original.
/// Results have rank 1 or more.
[[nodiscard]] std::vector<Layout> fuse_axes(std::span<const Layout> layouts);
[[nodiscard]] Layout fuse_axes(const Layout& layout);

/// The axes from the largest absolute stride to the smallest; ties keep their order.
[[nodiscard]] std::vector<std::size_t> axes_by_stride(const Strides& strides);

}  // namespace tenspect
