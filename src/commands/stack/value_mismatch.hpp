#pragma once

#include <optional>

#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Empty unless some item has a bad value in the field, where others have numbers.
[[nodiscard]] std::optional<Mismatch> find_value_mismatch(const ItemSet& items,
                                                          const ItemField& field);

}  // namespace tenspect
