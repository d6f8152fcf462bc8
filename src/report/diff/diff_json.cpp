#include "report/diff/cause_text.hpp"
#include "report/diff/diff_report.hpp"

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
  json.key("elements").integer(tensor.pair.expected->tensor.element_count());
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
  } else if (const auto* reordered = std::get_if<Reordered>(&cause)) {
    json.key("axis").integer(static_cast<std::int64_t>(reordered->axis));
  } else if (const auto* affine = std::get_if<Affine>(&cause)) {
    json.key("scale").number(affine->scale).key("shift").number(affine->shift);
  } else if (const auto* rounded = std::get_if<Rounded>(&cause)) {
    json.key("dtype").string(name_of(rounded->dtype));
  } else if (const auto* region = std::get_if<Region>(&cause)) {
    json.key("slice").string(slice_text(region->box, shape));
  } else if (const auto* renamed = std::get_if<Renamed>(&cause)) {
    json.key("name").string(renamed->name);
  }
  json.end_object();
}

}  // namespace

void write_diff_keys(JsonWriter& json, const DiffResult& result) {
  json.key("ok").boolean(result.passes()).key("tensors").begin_array();
  for (const TensorDiff& tensor : result.tensors) {
    json.begin_object().key("name").string(tensor.pair.name);
    json.key("status").string(name_of(tensor.status)).key("ok").boolean(tensor.passes);
    write_diff_side(json.key("expected"), tensor.pair.expected);
    write_diff_side(json.key("actual"), tensor.pair.actual);
    write_diff_figures(json, tensor);
    json.key("cause");
    if (tensor.cause) {
      write_cause_object(json, *tensor.cause, tensor.pair.expected->tensor.shape());
    } else {
      json.null();
    }
    json.end_object();
  }
  json.end_array().key("suggested_rename");
  result.suggested_rename ? json.string(*result.suggested_rename) : json.null();
}

}  // namespace tenspect
