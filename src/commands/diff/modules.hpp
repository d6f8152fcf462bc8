#pragma once

#include <cstdint>
#include <vector>

#include "tenspect/diff.hpp"

namespace tenspect {

/// Totals the judged `pairs` by the first `depth` parts of their names, in natural order.
[[nodiscard]] std::vector<ModuleChange> module_changes(const std::vector<TensorDiff>& pairs,
                                                       std::int64_t depth);

}  // namespace tenspect
