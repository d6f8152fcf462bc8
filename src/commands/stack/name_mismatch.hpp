#pragma once

#include <optional>

#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Empty if every item has every field.
[[nodiscard]] std::optional<Mismatch> find_name_mismatch(const ItemSet& items);

}  // namespace tenspect
