#pragma once

#include <cstdint>
#include <optional>

#include "tenspect/tensor.hpp"

namespace tenspect {

/// A value passes when `|actual - expected| <= atol + rtol * |expected|`, as in `numpy.isclose` on
/// float64. NaN equals NaN, and an infinity only itself. Each number is finite and not negative.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  /// If set, a tensor passes when `norm(actual - expected) <= max_rel_rmse * norm(expected)` and
  /// no NaN or infinity differs. `rtol` and `atol` then only say what counts as a mismatch.
  std::optional<double> max_rel_rmse;
};

struct DifferingValue {
  Index index;
  Scalar expected;
  Scalar actual;
};

/// The error figures cover the positions where both values are finite.
struct Comparison {
  bool passes = true;
  /// Whether every value is the same number on both sides.
  bool is_equal = true;
  /// The values that do not pass.
  std::int64_t mismatches = 0;
  /// Those of them with a NaN or an infinity on either side.
  std::int64_t non_finite_mismatches = 0;
  /// In row-major order.
  std::optional<Index> first_mismatch;
  double max_abs = 0;
  /// Skips expected zeros.
  double max_rel = 0;
  double rmse = 0;
  /// `norm(actual - expected) / norm(expected)`; 0 where there is no error.
  double rel_rmse = 0;
  /// Empty if either norm is zero.
  std::optional<double> cosine;
  /// The smallest `atol` with which every value passes, beside the given `rtol`; empty if there
  /// is none.
  std::optional<double> min_atol;
  /// The Euclidean norm of the expected values.
  double expected_norm = 0;
};

/// Compares tensors of one shape, whatever their dtypes and layouts. Integers compare exactly over
/// all 64 bits. One pass, on all cores, in flat memory; the thread count changes nothing.
/// Throws `Error` if the shapes differ, the values cannot be read or the tolerance is not valid.
[[nodiscard]] Comparison compare(const Tensor& expected, const Tensor& actual,
                                 const Tolerance& tolerance = {});

}  // namespace tenspect
