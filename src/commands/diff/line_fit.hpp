#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "commands/diff/cause.hpp"
#include "commands/diff/evidence.hpp"

namespace tenspect {

/// Which numbers of a line are fitted. The scale is otherwise 1, and the shift 0.
enum class LineForm : std::uint8_t { Shift, Scale, ScaleAndShift };

struct LineFit {
  LineForm form;
  Affine best;
  /// With the numbers that people would write, such as 0.5 and 1 / 255, as far as the sample
  /// allows.
  Affine roundest;
  /// The sum that `best` makes least.
  Wide weighted_misses;
  /// How many more pairs there are than fitted numbers.
  Wide freedom;
};

/// By weighted least squares. Each number is taken to be uncertain by at least `least_share` of
/// itself. Empty if the sample is too small or too uniform to put such a line to the test.
[[nodiscard]] std::optional<LineFit> fit_line(const PairSample& sample,
                                              std::span<const double> weights, LineForm form,
                                              Wide least_share);

/// The sum of the squares by which `line` misses the sample.
[[nodiscard]] Wide squared_misses(const PairSample& sample, Affine line);

}  // namespace tenspect
