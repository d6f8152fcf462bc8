#pragma once

#include "commands/stack/stacking.hpp"

namespace tenspect {

/// The first of `items.outputs_among_inputs` that holds anything but a stack of these items, and
/// that must therefore be taken for data. Null if all are results of an earlier run.
[[nodiscard]] const OutputAmongInputs* first_unexplained_output(const ItemSet& items,
                                                                const StackRequest& request);

}  // namespace tenspect
