#pragma once

#include "commands/inspect/inspection.hpp"
#include "commands/inspect/ordering.hpp"
#include "commands/parts/share.hpp"

namespace tenspect {

/// Removes the other parts' tensors from `inspection`. The result lists all of them in `order`, as
/// far as headers tell it, and points into `inspection`.
[[nodiscard]] Inspection take_share(Inspection& inspection, SortKey order, Share& share);

/// Gives `share` the places of the tensors that it has examined and sorted.
void place_share(const Inspection& inspection, const Inspection& whole, SortKey order,
                 Share& share);

}  // namespace tenspect
