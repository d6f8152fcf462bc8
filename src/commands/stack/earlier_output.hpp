#pragma once

#include "commands/stack/item_set.hpp"

namespace tenspect {

/// The first of `items.outputs_among_inputs` that a run over these items does not explain, and
/// that must therefore be taken for data. Null if all are results of an earlier run.
[[nodiscard]] const OutputAmongInputs* first_unexplained_output(const ItemSet& items,
                                                                const BatchOptions& options,
                                                                const OpenOptions& open);

}  // namespace tenspect
