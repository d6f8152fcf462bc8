#include "base/text.hpp"
#include "report/plan/plan_report.hpp"

namespace tenspect {
namespace {

void write_integers_or_null(const std::optional<std::vector<std::int64_t>>& integers,
                            JsonWriter& json) {
  if (integers) {
    json.integers(*integers);
  } else {
    json.null();
  }
}

void write_plan_layout(const Plan& plan, const Layout& layout, JsonWriter& json) {
  json.key("shape").integers(layout.shape()).key("strides").integers(layout.strides());
  if (const auto bytes = shown_byte_strides(plan, layout.strides())) {
    json.key("byte_strides").integers(*bytes);
  }
  json.key("offset").integer(layout.offset());
}

void write_explanation_keys(const Plan& plan, const Explanation& explanation, JsonWriter& json) {
  json.key("blocking_axes").begin_array();
  for (const Seam& seam : explanation.blocking_axes) {
    json.integers(
        Index{static_cast<std::int64_t>(seam.outer), static_cast<std::int64_t>(seam.inner)});
  }
  json.end_array().key("reason").string(joined(explanation.sentences, " "));
  write_integers_or_null(explanation.nearest_view, json.key("nearest_view"));
  if (explanation.cause) {
    json.key("caused_by").integer(static_cast<std::int64_t>(*explanation.cause));
  }
  if (explanation.missed_view_strides) {
    json.key("missed_view_strides").integers(*explanation.missed_view_strides);
  }
  write_plan_layout(plan, explanation.copied, json.key("copied").begin_object());
  json.end_object();
}

void write_plan_steps(const Plan& plan, JsonWriter& json) {
  json.key("steps").begin_array();
  for (const PlanStep& step : plan.steps) {
    json.begin_object().key("op").string(step.op).key("action").string(name_of(step.action));
    write_plan_layout(plan, step.result, json);
    json.key("bytes_copied").integer(step.bytes_copied);
    if (step.is_refused) {
      json.key("refused").boolean(true);
    }
    if (step.explanation) {
      write_explanation_keys(plan, *step.explanation, json);
    }
    json.end_object();
  }
  json.end_array();
}

void write_plan_warnings(const Plan& plan, JsonWriter& json) {
  json.key("warnings").begin_array();
  for (const Warning& warning : plan.warnings) {
    json.begin_object().key("kind").string(name_of(warning.kind));
    json.key("step").integer(static_cast<std::int64_t>(warning.step));
    json.key("message").string(warning.message).end_object();
  }
  json.end_array();
}

}  // namespace

void write_plan_json(const PlanReport& report, JsonWriter& json) {
  const Plan& plan = report.plan;
  json.begin_object().key("ok").boolean(report.is_ok).key("action").string(name_of(plan.action));
  write_plan_layout(plan, plan.result(), json);
  json.key("bytes_copied").integer(plan.bytes_copied);
  if (plan.is_refused()) {
    json.key("refused").boolean(true);
  }
  if (plan.side_copy) {
    json.key("side_copy").string(*plan.side_copy);
  }
  write_plan_steps(plan, json);
  write_integers_or_null(plan.copy_free_input_strides, json.key("copy_free_input_strides"));
  write_plan_warnings(plan, json);
  json.key("rules").string(name_of(plan.rules)).key("dtype").string(plan.input.dtype_name());
  json.key("location").string(name_of(plan.input.location()));
  json.key("state").string(plan.input.handle().is_existing() ? "existing" : "not_init");
  write_plan_layout(plan, plan.input.layout(), json.key("input").begin_object());
  if (!report.name.empty()) {
    json.key("file").string(plan.input.provenance().file).key("name").string(report.name);
  }
  json.end_object();
  if (report.drawing) {
    write_integers_or_null(report.drawing->before,
                           json.key("drawing").begin_object().key("before"));
    write_integers_or_null(report.drawing->after, json.key("after"));
    json.end_object();
  }
  if (report.written) {
    json.key("output").string(report.written->path);
  }
  json.end_object();
}

}  // namespace tenspect
