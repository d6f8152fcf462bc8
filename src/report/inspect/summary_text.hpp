#pragma once

#include <cstddef>

#include "commands/inspect/totals.hpp"
#include "report/inspect/inspect_report.hpp"

namespace tenspect {

// What stands around the table of tensors.

/// "model.gguf: gguf, 4.1 GiB, 291 tensors". `shown` is how many of them are listed.
void write_input_heading(const TextOutput& out, const InspectedInput& input, std::size_t shown);

/// Parameters and bytes, by dtype and in all.
void write_dtype_totals(const TextOutput& out, TensorList tensors);

/// For a display that has a depth.
void write_prefix_totals(const TextOutput& out, TensorList tensors, const InspectDisplay& display);

/// Which of the tensors share storage, and what no tensor reads. Writes nothing if all is plain.
void write_storage_summary(const TextOutput& out, TensorList tensors,
                           const InspectDisplay& display);

}  // namespace tenspect
