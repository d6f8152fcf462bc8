#pragma once

#include "commands/inspect/inspection.hpp"
#include "report/inspect/inspect_report.hpp"

namespace tenspect {

/// One entry a line, file by file. Long lists and strings are elided unless everything is wanted.
void write_metadata_text(const TextOutput& out, const Inspection& inspection,
                         const InspectDisplay& display);

}  // namespace tenspect
