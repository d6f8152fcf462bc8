#pragma once

#include "formats/format.hpp"

namespace tenspect {

/// Reads JSON Lines as `ItemForm::Tabled` asks: streamed, and on all threads. Returns false, having
/// added nothing, unless each line that is not blank is one value and there are several.
[[nodiscard]] bool read_json_table(const Input& input, FileIndex& index);

}  // namespace tenspect
