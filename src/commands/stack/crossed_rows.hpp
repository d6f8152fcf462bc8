#pragma once

#include "commands/stack/item_set.hpp"

namespace tenspect {

/// Readies `items` to be read in any order. Rows that are stored across each other, as in a
/// column-major array or in chunks of columns, would take a read for each element or chunk of each
/// row. They are copied now, in one pass, to a row-major temporary file. Short rows are copied
/// to memory, as far as a budget allows.
void uncross_rows(ItemSet& items);

}  // namespace tenspect
