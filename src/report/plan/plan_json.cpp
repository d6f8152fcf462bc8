#include "base/text.hpp"
#include "report/loss_report.hpp"
#include "report/plan/copy_report.hpp"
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

void write_plan_layout(Rules rules, DType dtype, const Layout& layout, JsonWriter& json) {
  json.key("shape").integers(layout.shape()).key("strides").integers(layout.strides());
  if (const auto bytes = shown_byte_strides(rules, dtype, layout.strides())) {
    json.key("byte_strides").integers(*bytes);
  }
  json.key("offset").integer(layout.offset());
}

void write_step_index(const Plan::Detail& plan, std::string_view key, NodeId node,
                      JsonWriter& json) {
  if (const auto index = plan.index_of(node)) {
    json.key(key).integer(static_cast<std::int64_t>(*index));
  }
}

void write_explanation_keys(const Plan::Detail& plan, const PlanStep& step, JsonWriter& json) {
  const Explanation& explanation = *step.explanation;
  json.key("blocking_axes").begin_array();
  for (const Seam& seam : explanation.blocking_axes) {
    json.integers(
        Index{static_cast<std::int64_t>(seam.outer), static_cast<std::int64_t>(seam.inner)});
  }
  json.end_array().key("reason").string(joined(explanation.sentences, " "));
  write_integers_or_null(explanation.nearest_view, json.key("nearest_view"));
  if (explanation.cause) {
    write_step_index(plan, "caused_by", *explanation.cause, json);
  }
  if (explanation.missed_view_strides) {
    json.key("missed_view_strides").integers(*explanation.missed_view_strides);
  }
  write_plan_layout(plan.graph.rules(), plan.graph[step.node].dtype, explanation.copied,
                    json.key("copied").begin_object());
  json.end_object();
}

void write_plan_steps(const Plan::Detail& plan, JsonWriter& json) {
  json.key("steps").begin_array();
  for (const PlanStep& step : plan.steps) {
    const Node& node = plan.graph[step.node];
    json.begin_object().key("op").string(node.step.text);
    json.key("action").string(step_action_name(node.action));
    write_plan_layout(plan.graph.rules(), node.dtype, node.layout(), json);
    json.key("dtype").string(name_of(node.dtype));
    write_code_place(node.place.file ? plan.files.as_given(*node.place.file) : "", node.place.line,
                     json);
    json.key("bytes_copied").integer(step.bytes_copied);
    if (node.action == Action::Refused) {
      json.key("refused").boolean(true);
    }
    if (step.explanation) {
      write_explanation_keys(plan, step, json);
    }
    json.end_object();
  }
  json.end_array();
}

void write_plan_results(const Plan& plan, JsonWriter& json) {
  json.key("results").begin_array();
  for (const std::optional<Plan::Result>& result : plan.results) {
    if (!result) {
      json.null();
      continue;
    }
    write_plan_layout(plan.detail->graph.rules(), result->dtype, result->layout,
                      json.begin_object());
    json.key("dtype").string(name_of(result->dtype)).end_object();
  }
  json.end_array();
}

void write_plan_copies(const Plan& plan, JsonWriter& json) {
  json.key("copies").begin_array();
  auto copy = plan.copies.begin();
  for (const PlanStep& step : plan.detail->steps) {
    if (!step.explanation) {
      continue;
    }
    write_copy_keys(*copy, json.begin_object());
    write_step_index(*plan.detail, "step", step.node, json);
    json.end_object();
    ++copy;
  }
  json.end_array();
}

void write_plan_remarks(const std::vector<Plan::Remark>& remarks, SettingWording wording,
                        JsonWriter& json) {
  json.begin_array();
  for (const Plan::Remark& remark : remarks) {
    write_code_place(remark.file, remark.line, json.begin_object());
    json.key("message").string(remark_text({"", 0, remark.message, remark.hint}, wording));
    json.end_object();
  }
  json.end_array();
}

void write_plan_warnings(const Plan::Detail& plan, JsonWriter& json) {
  json.key("warnings").begin_array();
  for (const Warning& warning : plan.warnings) {
    json.begin_object().key("kind").string(name_of(warning.kind));
    write_step_index(plan, "step", warning.node, json);
    json.key("message").string(warning.message).end_object();
  }
  json.end_array();
}

/// A program that makes its own tensors has the one that its result starts from as its input.
void write_plan_input(const PlanReport& report, JsonWriter& json) {
  const Plan::Detail& plan = *report.plan.detail;
  const Node& start = plan.graph[plan.start];
  const Tensor input = plan.input.value_or(Tensor(start.dtype, start.layout()));
  json.key("dtype").string(input.dtype_name()).key("location").string(name_of(input.location()));
  json.key("state").string(input.handle().is_existing() ? "existing" : "not_init");
  write_plan_layout(plan.graph.rules(), input.dtype(), input.layout(),
                    json.key("input").begin_object());
  if (!report.name.empty()) {
    json.key("file").string(input.provenance().file).key("name").string(report.name);
  }
  json.end_object();
}

}  // namespace

void write_plan_json(const PlanReport& report, SettingWording wording, JsonWriter& json) {
  const Plan::Detail& plan = *report.plan.detail;
  const Node& outcome = plan.graph[plan.outcome];
  json.begin_object().key("ok").boolean(report.is_ok).key("action").string(name_of(plan.action));
  write_plan_layout(plan.graph.rules(), outcome.dtype, outcome.layout(), json);
  json.key("bytes_copied").integer(plan.bytes_copied);
  if (report.plan.is_refused()) {
    json.key("refused").boolean(true);
  }
  if (plan.side_copy) {
    json.key("side_copy").string(plan.graph[*plan.side_copy].step.text);
  }
  json.key("complete").boolean(report.plan.is_complete());
  write_plan_results(report.plan, json);
  write_plan_copies(report.plan, json);
  write_plan_remarks(report.plan.assumed, wording, json.key("assumed"));
  write_plan_remarks(report.plan.unknowns, wording, json.key("unknown"));
  write_plan_steps(plan, json);
  write_integers_or_null(plan.copy_free_input_strides, json.key("copy_free_input_strides"));
  write_plan_warnings(plan, json);
  json.key("rules").string(name_of(plan.graph.rules()));
  write_plan_input(report, json);
  if (report.drawing) {
    write_integers_or_null(report.drawing->before,
                           json.key("drawing").begin_object().key("before"));
    write_integers_or_null(report.drawing->after, json.key("after"));
    json.end_object();
  }
  if (report.written) {
    json.key("output").string(report.written->path);
    write_cast_losses_json(json, total_losses(report.written->counters));
  }
  json.end_object();
}

}  // namespace tenspect
