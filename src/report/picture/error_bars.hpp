#pragma once

#include <string>

#include "tenspect/diff.hpp"

namespace tenspect {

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

/// One sentence on `DiffResult::run`, which must be there.
[[nodiscard]] std::string divergence_text(const DiffResult& result);

/// A bar for each pair, in the order of the table. The file appears whole or not at all.
void write_error_bars_png(const std::string& path, const DiffResult& result);

}  // namespace tenspect
