#pragma once

#include "formats/format.hpp"
#include "formats/json/json_items.hpp"

namespace tenspect {

/// Reads items as `ItemForm::Tabled` asks: streamed, and on all threads. Returns false, having
/// added nothing, unless there are several and, in JSON Lines, each has a line of its own.
[[nodiscard]] bool read_json_table(const Input& input, JsonItems items, FileIndex& index);

}  // namespace tenspect
