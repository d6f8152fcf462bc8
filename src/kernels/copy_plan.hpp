#pragma once

#include <vector>

#include "layout/odometer.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// The fewest loops that pair the elements of two layouts of one shape, which is not empty: axes
/// in the order of `to`'s strides, largest first, and fused. There is at least one.
[[nodiscard]] std::vector<LoopAxis> plan_loops(const Layout& from, const Layout& to);

/// Removes the innermost loop if both sides step by 1 in it, and returns its length; else 1.
std::int64_t take_shared_run(std::vector<LoopAxis>& loops);

}  // namespace tenspect
