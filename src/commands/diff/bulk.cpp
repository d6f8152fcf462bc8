#include "commands/diff/bulk.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>

#include "commands/diff/boxes.hpp"

namespace tenspect {
namespace {

/// Of the values that are finite and not zero, in rising order.
std::vector<double> sorted_magnitudes(std::span<const double> values) {
  std::vector<double> magnitudes;
  magnitudes.reserve(values.size());
  for (const double value : values) {
    if (value != 0 && std::isfinite(value)) {
      magnitudes.push_back(std::abs(value));
    }
  }
  std::sort(magnitudes.begin(), magnitudes.end());
  return magnitudes;
}

/// False if no magnitude is `ratio`, a power of two, times the one below it, or if all such gaps
/// lie among a few small values. It needs only the exponents, and no sort.
bool may_have_gap(std::span<const double> values, double ratio) {
  using Double = std::numeric_limits<double>;
  constexpr int kBias = Double::max_exponent - 1;
  constexpr int kNotFinite = 2 * kBias + 1;
  std::array<std::uint32_t, kNotFinite + 1> counts{};
  int least = kNotFinite;
  int greatest = 0;
  for (const double value : values) {
    const auto exponent =
        static_cast<int>(std::bit_cast<std::uint64_t>(value) >> (Double::digits - 1)) & kNotFinite;
    if (value != 0 && exponent != kNotFinite) {
      ++counts[exponent];
      least = std::min(least, exponent);
      greatest = std::max(greatest, exponent);
    }
  }
  // Subnormal numbers share an exponent, whatever their gaps.
  if (least == 0) {
    return true;
  }
  std::int64_t values_below = 0;
  for (int below = least, exponent = least; exponent <= greatest; ++exponent) {
    if (counts[exponent] == 0) {
      continue;
    }
    // Each exponent that is taken stands for at least one distinct value.
    if (exponent - below >= std::ilogb(ratio) &&
        (is_fill_like(-std::ldexp(2.0, exponent - kBias)) ||
         std::count_if(&counts[exponent], &counts[greatest + 1],
                       [](std::uint32_t count) { return count > 0; }) <= values_below)) {
      return true;
    }
    values_below += counts[exponent];
    below = exponent;
  }
  return false;
}

/// Zeros and fills alone, which have no gap between their magnitudes.
bool is_additive_mask(std::span<const double> values) {
  return std::find(values.begin(), values.end(), 0.0) != values.end() &&
         std::all_of(values.begin(), values.end(), [](double value) {
           return value == 0 || is_fill_like(value) || !std::isfinite(value);
         });
}

struct PredictedValue {
  double predicted;
  /// Beyond what rounding explains.
  double miss;
  double actual;
};

template <class T>
T quantile_of_sorted(std::span<const T> sorted, double quantile) {
  return sorted[static_cast<std::size_t>(quantile * static_cast<double>(sorted.size()))];
}

/// For each different prediction, the one with the upper quartile of its misses.
std::vector<PredictedValue> one_for_each_prediction(std::vector<PredictedValue> values) {
  std::sort(values.begin(), values.end(), [](const auto& left, const auto& right) {
    return std::tie(left.predicted, left.miss) < std::tie(right.predicted, right.miss);
  });
  std::vector<PredictedValue> kept;
  for (auto first = values.begin(); first != values.end();) {
    const auto end = std::find_if(first, values.end(), [&](const PredictedValue& value) {
      return value.predicted != first->predicted;
    });
    kept.push_back(quantile_of_sorted<PredictedValue>({first, end}, 0.75));
    first = end;
  }
  return kept;
}

/// A robust R squared: at each quantile, the misses are small beside those of ACTUAL's median.
bool misses_are_small(const std::vector<PredictedValue>& all) {
  const std::vector<PredictedValue> values = one_for_each_prediction(all);
  if (values.size() < 2) {
    // A constant has no spread to compare with, so it must be right in two digits.
    return values.empty() || values[0].miss <= std::abs(values[0].actual) / 100;
  }
  std::vector<double> misses;
  std::vector<double> deviations;
  for (const PredictedValue& value : values) {
    misses.push_back(value.miss);
    deviations.push_back(value.actual);
  }
  std::sort(deviations.begin(), deviations.end());
  const double median = deviations[(values.size() - 1) / 2] / 2 + deviations[values.size() / 2] / 2;
  for (double& deviation : deviations) {
    deviation = std::abs(deviation - median);
  }
  std::sort(misses.begin(), misses.end());
  std::sort(deviations.begin(), deviations.end());
  const auto quantiles = {0.5, 0.75, 0.9};
  return std::all_of(quantiles.begin(), quantiles.end(), [&](double quantile) {
    return quantile_of_sorted<double>(misses, quantile) <=
           kSmallErrorShare * quantile_of_sorted<double>(deviations, quantile);
  });
}

}  // namespace

double bulk_bound(std::span<const double> values) {
  if (is_additive_mask(values)) {
    return std::numeric_limits<double>::denorm_min();
  }
  // Where the density is flat near zero, the magnitude after the k-th is r times as large with
  // probability r^-k. So a gap is real once most values lie below it, or once r^k is huge.
  constexpr double kLeastRatio = 16;
  constexpr double kLeastOdds = 1e6;
  if (!may_have_gap(values, kLeastRatio)) {
    return std::numeric_limits<double>::infinity();
  }
  const std::vector<double> magnitudes = sorted_magnitudes(values);
  const std::size_t distinct = distinct_values(magnitudes).size();
  std::size_t distinct_below = 0;
  for (std::size_t below = 1; below < magnitudes.size(); ++below) {
    const double ratio = magnitudes[below] / magnitudes[below - 1];
    distinct_below += ratio > 1 ? 1 : 0;
    if (ratio < kLeastRatio) {
      continue;
    }
    // A minority below a gap may be round-off, so only a fill may outnumber the bulk.
    if (2 * below >= magnitudes.size() || 2 * distinct_below >= distinct ||
        (is_fill_like(-magnitudes[below]) &&
         std::pow(ratio, static_cast<double>(below)) >= kLeastOdds)) {
      return magnitudes[below];
    }
  }
  return std::numeric_limits<double>::infinity();
}

PairSample bulk_of(const PairSample& sample) {
  const double expected_bound = bulk_bound(sample.expected);
  const double actual_bound = bulk_bound(sample.actual);
  return sample.where([&](double expected, double actual) {
    return std::abs(expected) < expected_bound && std::abs(actual) < actual_bound;
  });
}

bool follows_bulk(const PairSample& sample, std::span<const double> predicted,
                  const PairPrecision& precision) {
  // Where noise fills the zeros of a sparse tensor, its real values look like outliers. They count
  // if there are more of them than a few outliers would be, and the prediction has no such gap.
  constexpr std::size_t kFewestSparseValues = 6;
  const bool is_sparse =
      std::isinf(bulk_bound(predicted)) && distinct_values(predicted).size() >= kFewestSparseValues;
  const double bound =
      is_sparse ? std::numeric_limits<double>::infinity() : bulk_bound(sample.actual);
  std::vector<PredictedValue> all;
  std::vector<PredictedValue> changed;
  std::size_t improved = 0;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    const double actual = sample.actual[i];
    if (!(std::abs(actual) < bound) || !std::isfinite(predicted[i])) {
      continue;
    }
    const double error = std::abs(actual - predicted[i]);
    const auto rounding = static_cast<double>(precision.at(std::abs(actual)));
    all.push_back({predicted[i], std::max(error - rounding, 0.0), actual});
    if (predicted[i] != sample.expected[i]) {
      changed.push_back(all.back());
      improved += std::abs(actual - sample.expected[i]) <= error ? 0 : 1;
    }
  }
  // Chance would improve half of them.
  return 3 * improved >= 2 * changed.size() && misses_are_small(all) && misses_are_small(changed);
}

bool agree_on_bulk(const Tensor& expected, const Tensor& actual) {
  const PairSample sample = sample_of_pair(expected, actual);
  return follows_bulk(sample, sample.expected, precision_of(expected, actual, sample.finite()));
}

std::optional<BulkScale> bulk_scale(std::span<const double> values) {
  const double bound = bulk_bound(values);
  const auto is_outside = [&](double value) { return !(std::abs(value) < bound); };
  std::vector<double> bulk = distinct_values(values);
  std::erase_if(bulk, is_outside);
  const std::vector<double> magnitudes = sorted_magnitudes(bulk);
  if (magnitudes.empty()) {
    return std::nullopt;
  }
  BulkScale scale;
  scale.magnitude = scale.unrelated_error = magnitudes[(magnitudes.size() - 1) / 2];
  scale.small_magnitude = quantile_of_sorted<double>(magnitudes, 0.25);
  scale.is_whole = std::all_of(bulk.begin(), bulk.end(),
                               [](double value) { return value == std::trunc(value); });
  if (bulk.size() > 1) {
    // The median distance between two values is near half the interquartile range, or above it.
    const double range =
        quantile_of_sorted<double>(bulk, 0.75) - quantile_of_sorted<double>(bulk, 0.25);
    scale.unrelated_error = std::min(scale.magnitude, range / 2);
  }
  const auto count = std::count_if(values.begin(), values.end(),
                                   [&](double value) { return value != 0 && !is_outside(value); });
  scale.share = static_cast<double>(count) / static_cast<double>(values.size());
  return scale;
}

}  // namespace tenspect
