#pragma once

#include <optional>
#include <span>
#include <vector>

#include "commands/diff/precision.hpp"
#include "commands/diff/sample.hpp"

namespace tenspect {

// One outlier or a mask's fill can make up all of a norm, a sum of squares or a largest error.
// The bulk is the rest of the values. Its statistics are quantiles, in which a value that repeats
// counts once.

/// The least magnitude of an outlier or a fill, which lie beyond a wide gap in the magnitudes.
/// Infinite if there is none.
[[nodiscard]] double bulk_bound(std::span<const double> values);

/// The pairs in which both values are finite and below their side's `bulk_bound`.
[[nodiscard]] PairSample bulk_of(const PairSample& sample);

/// An error is small if it is at most this share of what unrelated values would have. Four-bit
/// quantisation leaves about a tenth.
inline constexpr double kSmallErrorShare = 0.25;

/// Whether `predicted` follows the bulk of ACTUAL, and is nearer to it than EXPECTED is wherever
/// the two differ. It has a value for each pair of `sample`.
[[nodiscard]] bool follows_bulk(const PairSample& sample, std::span<const double> predicted,
                                const PairPrecision& precision);

/// Samples two tensors of one shape, and tells whether they agree on the bulk.
[[nodiscard]] bool agree_on_bulk(const Tensor& expected, const Tensor& actual);

struct BulkScale {
  /// The typical error of zeros in place of the values.
  double magnitude = 0;
  /// That, or the typical error of the values shuffled if it is smaller.
  double unrelated_error = 0;
  /// The lower quartile of the magnitudes.
  double small_magnitude = 0;
  bool is_whole = false;
  /// The share of the values that are in the bulk and not zero.
  double share = 0;
};

/// Empty if the bulk is all zeros.
[[nodiscard]] std::optional<BulkScale> bulk_scale(std::span<const double> values);

}  // namespace tenspect
