#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include "base/wide.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

struct SideTally {
  Wide compared_elements = 0;
  Wide elements = 0;

  [[nodiscard]] double coverage() const {
    return elements > 0 ? static_cast<double>(compared_elements / elements) : 1;
  }
};

/// The tolerances of one kind with which every pair passes, and that hide a fault in none.
struct ToleranceWindow {
  double least = 0;
  /// Negative if none is safe.
  double most = std::numeric_limits<double>::infinity();

  /// The least, as it would be typed, if that is in the window.
  [[nodiscard]] std::optional<double> choice() const;
};

/// What some pairs need in order to pass. Those of several parts of a run combine by "and", "or",
/// minimum, maximum and sum.
struct Needs {
  /// As when a tensor is missing.
  bool is_hopeless = false;
  bool ignore_dtype = false;
  bool has_failing_values = false;
  bool rounding_explains = true;
  ToleranceWindow atol;
  ToleranceWindow max_rel_rmse;
  std::optional<std::string> rename;
  /// Of EXPECTED, after that rename.
  SideTally covered;
};

/// Whether other pairs will be added, for which all that is known of these must be found out.
enum class PairsGiven : std::uint8_t { All, Some };

[[nodiscard]] Needs needs_of(std::span<const TensorDiff> pairs, const DiffOptions& options,
                             PairsGiven given);

/// Empty if no safe options meet them, if too little would be compared, or if none are needed.
[[nodiscard]] std::optional<DiffAdvice> advice_for(const Needs& needs, const DiffOptions& options);

/// `tolerance` in four digits, and no smaller, so that it still passes when it is typed.
[[nodiscard]] double rounded_up(double tolerance);

}  // namespace tenspect
