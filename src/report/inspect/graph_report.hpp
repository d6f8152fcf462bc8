#pragma once

#include "base/json_writer.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/style.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// A row for each input and output. Optional inputs are only counted where there are many.
void write_graph_text(const TextOutput& out, const GraphSignature& graph,
                      const InspectDisplay& display);

/// Writes "inputs" and "outputs" into an object that the caller has begun.
void write_graph_keys(JsonWriter& json, const GraphSignature& graph);

}  // namespace tenspect
