#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/compare.hpp"

namespace tenspect {

// The vector loops under `compare_runs`. They work in float64, where the square of a float32
// neither overflows nor underflows.

/// Every count is a multiple of this. Pairs of zeros change no figure, so they serve as padding.
inline constexpr std::size_t kCompareStep = 32;

enum class NonFinite : std::uint8_t {
  /// Faster. If there is one after all, a sum is not finite and no figure means anything.
  Absent,
  Handled,
};

struct PieceSettings {
  ValueTolerance tolerance;
  NonFinite non_finite = NonFinite::Absent;
  /// `max_rel` is at least this, which spares most pieces their divisions.
  double known_max_rel = 0;
};

[[nodiscard]] DifferenceFigures<double> compare_piece(const float* expected, const float* actual,
                                                      std::size_t count,
                                                      const PieceSettings& settings);
[[nodiscard]] DifferenceFigures<double> compare_piece(const double* expected, const double* actual,
                                                      std::size_t count,
                                                      const PieceSettings& settings);

[[nodiscard]] double sum_of_squares(const float* values, std::size_t count);
[[nodiscard]] double sum_of_squares(const double* values, std::size_t count);

}  // namespace tenspect
