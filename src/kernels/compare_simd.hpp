#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/compare.hpp"

namespace tenspect {

// The vector loops under `compare_runs`. They work in float64, where the square of a float32
// neither overflows nor underflows.

/// Every count is a multiple of this. Pairs of zeros change no figure, so they serve as padding.
inline constexpr std::size_t kCompareStep = Bits::kWordBits;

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

/// One side's values, and room for as many, which may be the same memory.
template <class T>
struct SiftedValues {
  const T* all;
  T* finite;
};

// Each copies a piece with zeros for the pairs that have a NaN or an infinity, marks its values,
// and returns the counts of those pairs.

[[nodiscard]] PieceFigures take_non_finite(SiftedValues<float> expected, SiftedValues<float> actual,
                                           std::size_t count, PieceMarks& marks);
[[nodiscard]] PieceFigures take_non_finite(SiftedValues<double> expected,
                                           SiftedValues<double> actual, std::size_t count,
                                           PieceMarks& marks);

[[nodiscard]] double sum_of_squares(const float* values, std::size_t count);
[[nodiscard]] double sum_of_squares(const double* values, std::size_t count);

}  // namespace tenspect
