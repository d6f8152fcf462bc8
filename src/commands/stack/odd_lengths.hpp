#pragma once

#include <string>
#include <vector>

#include "commands/stack/item_set.hpp"

namespace tenspect {

/// Notes on the few items in which two fields differ in length, where in all others they agree, as
/// ids and their labels do. Padding would hide that. Every item has every field.
[[nodiscard]] std::vector<std::string> odd_length_notes(const ItemSet& items);

}  // namespace tenspect
