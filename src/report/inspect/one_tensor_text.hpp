#pragma once

#include <string>

#include "commands/inspect/inspection.hpp"
#include "report/style.hpp"

namespace tenspect {

/// "fc.weight  float32 [2, 3]".
[[nodiscard]] std::string tensor_title(const Style& style, const std::string& label,
                                       const InspectedTensor& inspected);

/// Its size, layout, storage and statistics, one labelled line each.
void write_tensor_facts(const TextOutput& out, const InspectedTensor& inspected);

}  // namespace tenspect
