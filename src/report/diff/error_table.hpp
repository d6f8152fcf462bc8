#pragma once

#include <functional>
#include <string>

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

// Both need `DiffResult::run`.

/// A row for every pair, then the first divergence. `finding` says what is wrong with a failing
/// pair that has no figures.
void write_error_table(const TextOutput& out, const DiffResult& result,
                       const std::function<std::string(const TensorDiff&)>& finding);

void write_run_keys(JsonWriter& json, const RunSummary& run);

}  // namespace tenspect
