#pragma once

#include "report/inspect/tensor_rows.hpp"

namespace tenspect {

/// For one or more rows. Off a terminal, every column, and one line a row. On one, the least
/// telling columns give way to its width, and a name or notes that still do not fit get a line of
/// their own.
void write_tensor_table(const TextOutput& out, const TensorRows& rows,
                        const InspectDisplay& display);

}  // namespace tenspect
