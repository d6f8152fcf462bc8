#pragma once

#include <string>
#include <vector>

#include "base/json_writer.hpp"
#include "plan/trace.hpp"
#include "report/style.hpp"

namespace tenspect {

struct TraceReport {
  const Trace& trace;
  /// What the tracer could not see.
  std::vector<std::string> notes;
  /// With a "/" at its end. The text names the files below it from there.
  std::string folder;
};

void write_trace_text(const TraceReport& report, const TextOutput& out);
void write_trace_json(const TraceReport& report, JsonWriter& json);

}  // namespace tenspect
