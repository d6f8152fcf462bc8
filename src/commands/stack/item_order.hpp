#pragma once

#include "commands/stack/stacking.hpp"

namespace tenspect {

/// The items that are stacked, in the order of the batches. Its column is null.
/// Throws `Error` if dropping the short batch leaves none.
[[nodiscard]] ItemList stacking_order(const ItemSet& items, const StackRequest& request);

}  // namespace tenspect
