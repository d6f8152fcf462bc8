#include "report/inspect/graph_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/check/shape_pattern.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// An old model lists each of its weights as an input.
constexpr std::int64_t kOptionalInputsListed = 8;

void write_graph_value_keys(JsonWriter& json, const GraphValue& value) {
  json.key("name").string(value.name).key("dtype");
  value.dtype_name.empty() ? json.null() : json.string(value.dtype_name);
  json.key("shape");
  if (!value.shape) {
    json.null();
    return;
  }
  json.begin_array();
  for (const GraphExtent& extent : *value.shape) {
    if (const auto* number = std::get_if<std::int64_t>(&extent)) {
      json.integer(*number);
    } else if (const auto* symbol = std::get_if<std::string>(&extent)) {
      json.string(*symbol);
    } else {
      json.null();
    }
  }
  json.end_array();
}

}  // namespace

void write_graph_text(const TextOutput& out, const GraphSignature& graph,
                      const InspectDisplay& display) {
  if (graph.inputs.empty() && graph.outputs.empty()) {
    return;
  }
  Table table({{""}, {""}, {""}, {""}, {""}});
  const auto add_row = [&](std::string_view role, const GraphValue& value) {
    table.add_row({out.style.painted(Tone::Faint, role), printable(value.name),
                   value.dtype_name.empty() ? "?" : value.dtype_name,
                   printable(ShapePattern(value).text()), value.is_optional ? "optional" : ""});
  };
  const std::int64_t optional_count = std::ranges::count_if(graph.inputs, &GraphValue::is_optional);
  const bool lists_optional = display.everything || optional_count <= kOptionalInputsListed;
  for (const GraphValue& input : graph.inputs) {
    if (lists_optional || !input.is_optional) {
      add_row("input", input);
    }
  }
  for (const GraphValue& output : graph.outputs) {
    add_row("output", output);
  }
  out.line();
  table.write(out);
  if (!lists_optional) {
    out.line(fmt::format("{} lists {} too.", out.style.word_setting({"all", ""}),
                         count_text(optional_count, "optional input")));
  }
}

void write_graph_keys(JsonWriter& json, const GraphSignature& graph) {
  json.key("inputs").begin_array();
  for (const GraphValue& input : graph.inputs) {
    write_graph_value_keys(json.begin_object(), input);
    json.key("optional").boolean(input.is_optional).end_object();
  }
  json.end_array().key("outputs").begin_array();
  for (const GraphValue& output : graph.outputs) {
    write_graph_value_keys(json.begin_object(), output);
    json.end_object();
  }
  json.end_array();
}

}  // namespace tenspect
