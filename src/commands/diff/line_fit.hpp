#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "commands/diff/precision.hpp"
#include "commands/diff/sample.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// Which numbers of a line are fitted. The scale is otherwise 1, and the shift 0.
enum class LineForm : std::uint8_t { Shift, Scale, ScaleAndShift };

struct LineFit {
  LineForm form;
  Affine best;
  /// Lines near `best` with the numbers that people would write, such as 0.5 and 1 / 255, and with
  /// their errors. The first is the roundest that the sample allows.
  std::vector<Affine> candidates;
  /// The sum that `best` makes least.
  Wide weighted_misses;
  /// The degrees of freedom: how many more pairs there are than fitted numbers.
  Wide freedom;
};

/// By weighted least squares. Empty unless at least two values bear on each fitted number.
[[nodiscard]] std::optional<LineFit> fit_line(const PairSample& sample,
                                              std::span<const double> weights, LineForm form,
                                              const PairPrecision& precision);

/// The sum of the squares by which `line` misses the sample.
[[nodiscard]] Wide squared_misses(const PairSample& sample, const Affine& line);

/// The number within `margin` of `value` that has the fewest digits.
[[nodiscard]] double roundest_near(Wide value, Wide margin);
/// As `roundest_near`, or the inverse of a rounder divisor.
[[nodiscard]] double roundest_scale_near(Wide scale, Wide margin);

}  // namespace tenspect
