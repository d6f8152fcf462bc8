#pragma once

#include "base/json_writer.hpp"
#include "commands/inspect/inspection.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/style.hpp"

namespace tenspect {

/// Quantiles, the largest values, and the slices along an axis: those that were asked for.
void write_distribution_text(const TextOutput& out, const Distribution& distribution, DType dtype,
                             const InspectDisplay& display);

/// Writes "quantiles", "top" and "per_axis" into an object that the caller has begun.
void write_distribution_keys(JsonWriter& json, const Distribution& distribution);

}  // namespace tenspect
