#pragma once

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// Whether it comes before the other failures: it gained a NaN or an infinity, and no order is
/// given.
[[nodiscard]] inline bool leads_report(const TensorDiff& tensor, const DiffOptions& options) {
  return tensor.gained && options.order.empty();
}

/// The first failing tensor in detail, a line for each other one, and a summary.
void write_diff_text(const TextOutput& out, const DiffResult& result);

/// Writes every key but "errors", "skipped" and "notes" into an object that the caller has begun.
void write_diff_keys(JsonWriter& json, const DiffResult& result);
// Some of those keys, for a result that is collected from parts.
void write_coverage_key(JsonWriter& json, const DiffCoverage& coverage);
void write_advice_keys(JsonWriter& json, const std::optional<DiffAdvice>& advice);

}  // namespace tenspect
