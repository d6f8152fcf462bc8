#include <algorithm>
#include <cstddef>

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
  json.key("elements").integer(tensor.compared_elements);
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
  } else if (const auto* resized = std::get_if<Resized>(&cause)) {
    json.key("slice").string(slice_text(*resized, shape));
    json.key("rest_is_zero").boolean(resized->is_rest_zero);
  }
  json.end_object();
}

void write_gained_object(JsonWriter& json, const GainedNonFinite& gained, const Shape& shape) {
  json.begin_object().key("nan").integer(gained.nan_count);
  json.key("inf").integer(gained.infinity_count).key("first").integers(gained.first.index);
  json.key("slice").string(slice_text(gained.hull, shape));
  json.key("filled_rows").integer(gained.filled_rows).key("filled").begin_array();
  for (const FilledSlices& filled : gained.filled) {
    json.begin_object().key("axis").integer(static_cast<std::int64_t>(filled.axis));
    json.key("count").integer(filled.count).key("indices").integers(filled.indices).end_object();
  }
  json.end_array().end_object();
}

void write_shared_object(JsonWriter& json, const TensorDiff& tensor) {
  const Comparison& figures = tensor.shared->comparison;
  json.begin_object().key("slice").string(shared_slice_text(tensor));
  json.key("elements").integer(tensor.compared_elements);
  json.key("mismatches").integer(figures.mismatches).key("max_abs").number(figures.max_abs);
  json.key("rel_rmse").number(figures.rel_rmse).end_object();
}

void write_owner_keys(JsonWriter& json, const StateOwner& owner) {
  // Every state of a mixture of experts would otherwise list thousands.
  constexpr std::size_t kMostCandidates = 256;
  if (owner.parameter) {
    json.key("parameter").string(*owner.parameter);
    return;
  }
  const std::vector<std::string>& names = *owner.candidates;
  json.key("candidate_count").integer(std::ssize(names)).key("candidates").begin_array();
  for (std::size_t i = 0; i < std::min(names.size(), kMostCandidates); ++i) {
    json.string(names[i]);
  }
  json.end_array();
}

/// The keys that only some pairs have.
void write_finding_keys(JsonWriter& json, const TensorDiff& tensor) {
  if (tensor.is_expected_to_change) {
    json.key("expected_to_change").boolean(true);
  }
  if (tensor.narrowing && tensor.narrowing->mask) {
    json.key("masked").boolean(true);
  }
  if (tensor.owner) {
    write_owner_keys(json, *tensor.owner);
  }
  if (tensor.gained) {
    write_gained_object(json.key("gained"), *tensor.gained, tensor.expected->tensor.shape());
  }
  if (tensor.shared) {
    write_shared_object(json.key("shared"), tensor);
  }
}

void write_module_objects(JsonWriter& json, const std::vector<ModuleChange>& modules) {
  json.begin_array();
  for (const ModuleChange& module : modules) {
    json.begin_object().key("prefix").string(module.prefix);
    json.key("tensors").integer(module.tensors).key("changed").integer(module.changed);
    json.key("elements").integer(module.elements);
    json.key("non_finite_mismatches").integer(module.non_finite_mismatches);
    json.key("expected_norm").number(module.expected_norm);
    json.key("error_norm").number(module.error_norm);
    json.key("rel_change").number(module.rel_change()).end_object();
  }
  json.end_array();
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
    std::optional<NamedTensors::Entry> expected = tensor.expected;
    std::optional<NamedTensors::Entry> actual = tensor.actual;
    if (tensor.narrowing) {
      expected->tensor = tensor.narrowing->expected;
      actual->tensor = tensor.narrowing->actual;
    }
    if (tensor.conversion) {
      expected = {tensor.name, tensor.conversion->original};
    }
    write_diff_side(json.key("expected"), expected);
    write_diff_side(json.key("actual"), actual);
    write_diff_figures(json, tensor);
    write_finding_keys(json, tensor);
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
  write_coverage_key(json, result.coverage);
  if (result.options.depth) {
    write_module_objects(json.key("prefixes"), result.modules);
  }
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
  write_advice_keys(json, result.advice);
  if (result.options.min_coverage) {
    json.key("min_coverage").number(*result.options.min_coverage);
  }
}

void write_coverage_key(JsonWriter& json, const DiffCoverage& coverage) {
  json.key("coverage").begin_object().key("expected").number(coverage.expected);
  json.key("actual").number(coverage.actual).end_object();
}

void write_advice_keys(JsonWriter& json, const std::optional<DiffAdvice>& advice) {
  json.key("suggested_rename");
  advice && advice->rename ? json.string(*advice->rename) : json.null();
  json.key("advice");
  if (advice) {
    write_advice_object(json, *advice);
  } else {
    json.null();
  }
}

}  // namespace tenspect
