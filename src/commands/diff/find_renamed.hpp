#pragma once

#include <span>

#include "commands/diff/diff.hpp"

namespace tenspect {

/// Gives the cause `Renamed` to each missing tensor whose values an extra one holds. An extra
/// tensor is used once. Each is sampled once, and only the closest few are compared in full.
void find_renamed(std::span<TensorDiff> tensors, const Tolerance& tolerance);

}  // namespace tenspect
