#pragma once

#include <functional>
#include <string>

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

// All of these need `DiffResult::run`.

/// A logarithmic axis, over whole powers of ten, for each pair's `Drift::rel_mae`.
class ErrorAxis {
 public:
  explicit ErrorAxis(const DiffResult& result);

  [[nodiscard]] int lowest_power() const { return lowest_power_; }
  [[nodiscard]] int highest_power() const { return highest_power_; }
  /// From 0 to 1, and 0 only for no error.
  [[nodiscard]] double place_of(double error) const;

 private:
  int lowest_power_ = -1;
  int highest_power_ = 0;
};

/// One sentence on the first divergence.
[[nodiscard]] std::string divergence_text(const DiffResult& result);

/// A row for every pair, then the first divergence. `finding` says what is wrong with a failing
/// pair that has no figures.
void write_error_table(const TextOutput& out, const DiffResult& result,
                       const std::function<std::string(const TensorDiff&)>& finding);

void write_run_keys(JsonWriter& json, const RunSummary& run);

}  // namespace tenspect
