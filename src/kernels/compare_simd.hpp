#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/compare.hpp"

namespace tenspect {

// The vector loops under `compare_runs`. They work in float64, where the square of a float32
// neither overflows nor underflows.

/// Every count is a multiple of this. Pairs of zeros change no figure, so they serve as padding.
inline constexpr std::size_t kCompareStep = 32;

/// Most checkpoints hold these, so the loop widens them itself and saves a pass.
struct BFloat16Bits {
  std::uint16_t bits;
};

struct PieceSettings {
  ValueTolerance tolerance;
  /// `max_rel` is at least this, which spares most pieces their divisions.
  double known_max_rel = 0;
};

using PieceFigures = DifferenceFigures<double>;

// If a value is not finite, so is a sum, and no figure means anything.

[[nodiscard]] PieceFigures compare_piece(const BFloat16Bits* expected, const BFloat16Bits* actual,
                                         std::size_t count, const PieceSettings& settings);
[[nodiscard]] PieceFigures compare_piece(const float* expected, const float* actual,
                                         std::size_t count, const PieceSettings& settings);
[[nodiscard]] PieceFigures compare_piece(const double* expected, const double* actual,
                                         std::size_t count, const PieceSettings& settings);

// Each turns the pairs with a NaN or an infinity into pairs of zeros, and returns their counts.

[[nodiscard]] PieceFigures take_non_finite(float* expected, float* actual, std::size_t count);
[[nodiscard]] PieceFigures take_non_finite(double* expected, double* actual, std::size_t count);

[[nodiscard]] double sum_of_squares(const float* values, std::size_t count);
[[nodiscard]] double sum_of_squares(const double* values, std::size_t count);

}  // namespace tenspect
