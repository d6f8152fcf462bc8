#pragma once

#include "commands/stack/stacking.hpp"

namespace tenspect {

/// Each file appears whole or not at all, and they appear in order, a few at a time. An `Error`
/// says which batches were written before it, if any.
void save_batches(const Stacking& stacking);

}  // namespace tenspect
