#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

#include "base/wide.hpp"
#include "kernels/bits.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// A value passes when `|actual - expected| <= atol + rtol * |expected|`.
struct ValueTolerance {
  double rtol = 0;
  double atol = 0;
};

/// Unpacked elements, each aligned to its width.
struct ElementRun {
  DType dtype;
  const std::byte* elements;
};

struct RunPair {
  ElementRun expected;
  ElementRun actual;
  std::size_t count;
};

/// All but the counts cover the pairs in which both values are finite.
template <class Real>
struct DifferenceFigures {
  std::int64_t mismatches = 0;
  /// Mismatches in which the actual value is not finite.
  std::int64_t gained_non_finite = 0;
  /// Those of them in which it is NaN.
  std::int64_t gained_nans = 0;
  /// Mismatches in which only the expected value is not finite.
  std::int64_t lost_non_finite = 0;
  /// Mismatches or not.
  std::int64_t non_finite_pairs = 0;
  Real squared_error = 0;
  Real squared_expected = 0;
  Real squared_actual = 0;
  Real dot_product = 0;
  Real max_abs = 0;
  Real max_rel = 0;
  /// The largest `|actual - expected| - rtol * |expected|`, or 0.
  Real max_excess = 0;

  [[nodiscard]] std::int64_t non_finite_mismatches() const {
    return gained_non_finite + lost_non_finite;
  }

  template <class Other>
  void add(const DifferenceFigures<Other>& other) {
    mismatches += other.mismatches;
    gained_non_finite += other.gained_non_finite;
    gained_nans += other.gained_nans;
    lost_non_finite += other.lost_non_finite;
    non_finite_pairs += other.non_finite_pairs;
    squared_error += other.squared_error;
    squared_expected += other.squared_expected;
    squared_actual += other.squared_actual;
    dot_product += other.dot_product;
    max_abs = other.max_abs > max_abs ? other.max_abs : max_abs;
    max_rel = other.max_rel > max_rel ? other.max_rel : max_rel;
    max_excess = other.max_excess > max_excess ? other.max_excess : max_excess;
  }
};

using DifferenceSums = DifferenceFigures<Wide>;

/// Runs are compared in pieces of this many values. Decoded, both sides fit the first-level cache.
inline constexpr std::size_t kComparePiece = 2048;

/// The positions at which the actual value is finite, and those that count in `gained_non_finite`.
template <class Set>
struct Marks {
  Set finite;
  Set gained;
};

using ValueMarks = Marks<Bits>;
using PieceMarks = Marks<std::array<Bits::Word, kComparePiece / Bits::kWordBits>>;

/// Gets the positions of mismatches in rising order, until it returns false.
using MismatchVisitor = std::function<bool(std::size_t)>;

struct RunQuery {
  ValueTolerance tolerance;
  /// May be empty.
  MismatchVisitor visit;
  // What other parts of the same tensors have reached, which saves work.
  Wide known_max_abs = 0;
  double known_max_rel = 0;
};

struct RunDifference {
  /// `max_rel` may have been raised to the known one.
  DifferenceSums sums;
  /// The first position of `max_abs`, unless that is 0 or below the known one.
  std::optional<std::size_t> largest;
  /// Empty if every value is finite.
  std::optional<ValueMarks> marks;
};

/// Compares runs of any two dtypes that can be decoded. Verdicts are those of float64 arithmetic,
/// but exact for integers that a float64 cannot hold.
[[nodiscard]] RunDifference compare_runs(const RunPair& runs, const RunQuery& query);

}  // namespace tenspect
