#include "plan/trace.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "bindings.hpp"
#include "report/plan/trace_report.hpp"

namespace tenspect {
namespace {

/// The rows hold the members of `SeenCall` and of `SeenTensor`, in order.
SeenCall seen_call(nb::handle row) {
  SeenCall call{native_text(row[0]),
                native_text(row[1]),
                native_text(row[2]),
                native_text(row[3]),
                nb::cast<std::int64_t>(row[4]),
                nb::cast<std::vector<std::size_t>>(row[5]),
                {},
                nb::cast<CallOutcome>(row[7])};
  const nb::object results = row[6];
  for (const nb::handle result : results) {
    call.results.push_back({nb::cast<Shape>(result[0]), nb::cast<Strides>(result[1]),
                            native_text(result[2]), nb::cast<std::int64_t>(result[3])});
  }
  return call;
}

void add_calls(Trace& trace, const nb::list& rows, const std::vector<std::size_t>& suspects) {
  std::vector<SeenCall> calls;
  calls.reserve(rows.size());
  for (const nb::handle row : rows) {
    calls.push_back(seen_call(row));
  }
  trace.add(calls, suspects);
}

nb::tuple text_and_json_of(const Trace& trace, const nb::list& notes, const nb::str& folder) {
  TraceReport report{trace, {}, native_text(folder)};
  for (const nb::handle note : notes) {
    report.notes.push_back(native_text(note));
  }
  std::string text;
  write_trace_text(report, {Style{}, [&](std::string_view piece) { text += piece; }});
  std::string json;
  JsonWriter writer([&](std::string_view piece) { json += piece; });
  write_trace_json(report, writer);
  return nb::make_tuple(python_text(text), python_text(json));
}

}  // namespace

void bind_trace(nb::module_& module) {
  nb::enum_<CallOutcome>(module, "CallOutcome")
      .value("Viewed", CallOutcome::Viewed)
      .value("Computed", CallOutcome::Computed)
      .value("Copied", CallOutcome::Copied)
      .value("Raised", CallOutcome::Raised);
  module.def("is_layout_function", is_layout_function);
  // The GIL stays held, and keeps a report from reading while another thread adds.
  nb::class_<Trace>(module, "Trace")
      .def(nb::init<>())
      .def("add", add_calls)
      .def("report", text_and_json_of);
}

}  // namespace tenspect
