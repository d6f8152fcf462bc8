#include "commands/map/map_file.hpp"
#include "layout/scalar_text.hpp"
#include "report/diff/cause_text.hpp"
#include "report/diff/diff_report.hpp"
#include "report/diff/error_table.hpp"

namespace tenspect {
namespace {

void write_diff_side(JsonWriter& json, const std::optional<NamedTensors::Entry>& side) {
  if (!side) {
    json.null();
    return;
  }
  json.begin_object().key("name").string(side->id);
  json.key("dtype").string(side->tensor.dtype_name());
  json.key("shape").integers(side->tensor.shape()).end_object();
}

void write_number_or_null(JsonWriter& json, std::optional<double> number) {
  number ? json.number(*number) : json.null();
}

void write_diff_figures(JsonWriter& json, const TensorDiff& tensor) {
  if (!tensor.comparison) {
    for (const char* key : {"elements", "mismatches", "non_finite_mismatches", "first_mismatch",
                            "max_abs", "max_rel", "rmse", "rel_rmse", "cosine", "min_atol"}) {
      json.key(key).null();
    }
    return;
  }
  const Comparison& figures = *tensor.comparison;
  json.key("elements").integer(tensor.expected->tensor.element_count());
  json.key("mismatches").integer(figures.mismatches);
  json.key("non_finite_mismatches").integer(figures.non_finite_mismatches);
  json.key("first_mismatch");
  figures.first_mismatch ? json.integers(*figures.first_mismatch) : json.null();
  json.key("max_abs").number(figures.max_abs).key("max_rel").number(figures.max_rel);
  json.key("rmse").number(figures.rmse).key("rel_rmse").number(figures.rel_rmse);
  write_number_or_null(json.key("cosine"), figures.cosine);
  write_number_or_null(json.key("min_atol"), figures.min_atol);
}

void write_cause_object(JsonWriter& json, const Cause& cause, const Shape& shape) {
  json.begin_object().key("kind").string(kind_of(cause));
  if (const auto* permuted = std::get_if<AxesPermuted>(&cause)) {
    json.key("axes").integers(Index(permuted->axes.begin(), permuted->axes.end()));
    json.key("reshaped").boolean(permuted->is_reshaped);
  } else if (const auto* reordered = std::get_if<Reordered>(&cause)) {
    json.key("axis").integer(static_cast<std::int64_t>(reordered->axis));
    json.key("order").integers(reordered->order);
  } else if (const auto* affine = std::get_if<Affine>(&cause)) {
    json.key("scale").number(affine->scale).key("shift").number(affine->shift);
    json.key("scale_error").number(affine->scale_error);
    json.key("shift_error").number(affine->shift_error);
  } else if (const auto* scaled = std::get_if<SlicesScaled>(&cause)) {
    json.key("axis").integer(static_cast<std::int64_t>(scaled->axis));
    json.key("min_scale").number(scaled->min_scale).key("max_scale").number(scaled->max_scale);
  } else if (const auto* fill = std::get_if<FillChanged>(&cause)) {
    json.key("expected").number(fill->expected).key("actual").number(fill->actual);
  } else if (const auto* rounded = std::get_if<Rounded>(&cause)) {
    json.key("dtype").string(name_of(rounded->dtype));
  } else if (const auto* region = std::get_if<Region>(&cause)) {
    json.key("slice").string(slice_text(*region, shape));
  } else if (const auto* renamed = std::get_if<Renamed>(&cause)) {
    json.key("name").string(renamed->name);
  }
  json.end_object();
}

void write_conversion_object(JsonWriter& json, const AppliedRule& conversion) {
  json.begin_object().key("to").string(conversion.to).key("ops").string(conversion.ops);
  json.key("tied").boolean(conversion.certainty == Certainty::Tied);
  json.key("ambiguous").boolean(conversion.certainty == Certainty::Ambiguous);
  json.key("partly_missing").boolean(conversion.is_partly_missing).key("found");
  if (const std::optional<FoundElsewhere>& found = conversion.found) {
    json.begin_object().key("to").string(found->name).key("ops").string(found->ops).key("place");
    found->place ? json.integer(static_cast<std::int64_t>(*found->place)) : json.null();
    json.end_object();
  } else {
    json.null();
  }
  json.end_object();
}

void write_advice_object(JsonWriter& json, const DiffAdvice& advice) {
  json.begin_object();
  if (!advice.exclude.empty()) {
    json.key("exclude").begin_array();
    for (const std::string& glob : advice.exclude) {
      json.string(glob);
    }
    json.end_array();
  }
  for (const Setting& setting : advice.settings()) {
    if (setting.name == "exclude") {
      continue;
    }
    json.key(setting.name);
    if (setting.name == "rename") {
      json.string(setting.value);
    } else {
      setting.value.empty() ? json.boolean(true)
                            : json.number(to_double(parse_scalar(setting.value)));
    }
  }
  json.end_object();
}

}  // namespace

void write_diff_keys(JsonWriter& json, const DiffResult& result) {
  json.key("ok").boolean(result.passes()).key("tensors").begin_array();
  for (const TensorDiff& tensor : result.tensors) {
    json.begin_object().key("name").string(tensor.name);
    json.key("status").string(name_of(tensor.status)).key("ok").boolean(tensor.passes);
    if (tensor.is_number) {
      json.key("number").boolean(true);
    }
    if (tensor.conversion) {
      write_conversion_object(json.key("rule"), *tensor.conversion);
    }
    write_diff_side(json.key("expected"),
                    tensor.conversion
                        ? NamedTensors::Entry{tensor.name, tensor.conversion->original}
                        : tensor.expected);
    write_diff_side(json.key("actual"), tensor.actual);
    write_diff_figures(json, tensor);
    if (result.run) {
      write_number_or_null(json.key("rel_mae"),
                           tensor.drift ? std::optional(tensor.drift->rel_mae) : std::nullopt);
      json.key("jump").boolean(tensor.drift && tensor.drift->jumps);
    }
    json.key("cause");
    if (tensor.cause) {
      write_cause_object(json, *tensor.cause, tensor.expected->tensor.shape());
    } else {
      json.null();
    }
    json.end_object();
  }
  json.end_array().key("numbers_compared").integer(result.numbers_compared);
  json.key("coverage").begin_object().key("expected").number(result.coverage.expected);
  json.key("actual").number(result.coverage.actual).end_object();
  if (result.run) {
    write_run_keys(json, *result.run);
  }
  if (result.rules) {
    json.key("rules").begin_array();
    for (const MapRule& rule : result.rules->rules) {
      write_rule(json, rule);
    }
    json.end_array();
  }
  json.key("suggested_rename");
  result.advice&& result.advice->rename ? json.string(*result.advice->rename) : json.null();
  json.key("advice");
  if (result.advice) {
    write_advice_object(json, *result.advice);
  } else {
    json.null();
  }
}

}  // namespace tenspect
