#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/compare.hpp"

namespace tenspect {

/// Errors in units of each value's quantisation step, after the part that a tolerance allows.
/// Pairs with a NaN or an infinity are left out.
struct StepErrors {
  std::int64_t differing = 0;
  std::int64_t beyond_half = 0;
  /// Those beyond half a step that lie further from zero, which clipping does not cause.
  std::int64_t overshooting = 0;
  std::int64_t beyond_one = 0;
  std::int64_t beyond_most = 0;
  /// The sum of their squares times `kSquareUnits`: an integer, so that order does not change it.
  std::int64_t squares = 0;

  static constexpr double kSquareUnits = 1024;

  void add(const StepErrors& other);
};

struct StepQuery {
  ValueTolerance tolerance;
  double most_steps = 0.5;
  /// Whether EXPECTED is the quantised side, so that overshooting is the other way round.
  bool is_reversed = false;
};

[[nodiscard]] StepErrors step_errors(const RunPair& runs, const float* steps,
                                     const StepQuery& query);

/// Replaces each value by `share` of the largest magnitude in its block.
void steps_from_block_maxima(std::span<float> values, std::size_t block_elements, float share);

}  // namespace tenspect
