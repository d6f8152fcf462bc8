#include "commands/diff/quantiser_gain.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "commands/diff/boxes.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/sample.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// A value stays nearest to its own level only under gains on one side of this.
struct GainBound {
  double gain;
  bool is_lower;
};

std::vector<GainBound> gain_bounds(std::span<const double> original,
                                   std::span<const double> rounded,
                                   const ValueTolerance& tolerance) {
  constexpr double kNoLevel = std::numeric_limits<double>::infinity();
  std::vector<GainBound> bounds;
  for (std::size_t i = 0; i < rounded.size() - rounded.size() % kLevelRunElements; ++i) {
    double below = -kNoLevel;
    double above = kNoLevel;
    for (const double level : rounded.subspan(i - i % kLevelRunElements, kLevelRunElements)) {
      below = std::max(below, level < rounded[i] ? level : below);
      above = std::min(above, level > rounded[i] ? level : above);
    }
    for (const double neighbour : {below, above}) {
      const double middle = (rounded[i] + neighbour) / 2;
      const double slack = tolerance.atol + tolerance.rtol * std::abs(middle);
      const double gain = (middle + (neighbour == below ? -slack : slack)) / original[i];
      if (std::isfinite(gain)) {
        bounds.push_back({gain, (neighbour == below) == (original[i] > 0)});
      }
    }
  }
  return bounds;
}

struct OriginalSums {
  Wide values = 0;
  /// Of each value and its error: the variance of their sum, large where a few values decide it.
  Wide squared_products = 0;
};

OriginalSums original_sums(const QuantisedPair& pair) {
  const Pass pass = plan_pass(pair.original, pair.rounded);
  OriginalSums total;
  map_then_fold(
      pass.tiling.size(),
      [&](std::int64_t tile) {
        const std::vector<double> original = reals_in(pair.original, pass.tiling[tile]);
        const std::vector<double> rounded = reals_in(pair.rounded, pass.tiling[tile]);
        OriginalSums sums;
        for (std::size_t i = 0; i < original.size(); ++i) {
          if (const Wide product = Wide{original[i]} * (rounded[i] - original[i]);
              std::isfinite(product)) {
            sums.values += original[i];
            sums.squared_products += product * product;
          }
        }
        return sums;
      },
      [&](const OriginalSums& sums) {
        total.values += sums.values;
        total.squared_products += sums.squared_products;
      },
      pass.max_workers);
  return total;
}

/// For a gain from the original to the rounded values.
Affine towards_actual(const QuantisedPair& pair, Wide gain, Wide error) {
  if (pair.side == QuantisedSide::Expected) {
    error /= gain * gain;
    gain = 1 / gain;
  }
  return {.scale = roundest_near(gain, error), .scale_error = static_cast<double>(error)};
}

}  // namespace

std::optional<Affine> gain_by_levels(std::span<const double> original,
                                     std::span<const double> rounded,
                                     const ValueTolerance& tolerance) {
  std::vector<GainBound> bounds = gain_bounds(original, rounded, tolerance);
  const std::int64_t broken = std::ranges::count_if(bounds, [](const GainBound& bound) {
    return bound.is_lower ? bound.gain > 1 : bound.gain < 1;
  });
  // A gain of 5% moves 1.4% of two-bit values to another level. Scales that are rounded or fitted
  // after the codes were chosen move up to 0.3% one way, or else about as many each way.
  const std::int64_t by_chance = 8 + std::ssize(rounded) / 256;
  if (broken <= by_chance) {
    return std::nullopt;
  }
  std::ranges::sort(bounds, {}, &GainBound::gain);
  std::int64_t misses = std::ranges::count(bounds, true, &GainBound::is_lower);
  std::int64_t fewest = (broken - by_chance) / 8 + 1;
  std::optional<Affine> best;
  for (std::size_t i = 0; i + 1 < bounds.size(); ++i) {
    misses += bounds[i].is_lower ? -1 : 1;
    const double low = bounds[i].gain;
    const double high = bounds[i + 1].gain;
    if (misses < fewest && low > 0 && high > low) {
      fewest = misses;
      best = Affine{.scale = (low + high) / 2,
                    .scale_error = std::max((high - low) / 2, tolerance.rtol * low)};
    }
  }
  return best;
}

std::optional<Affine> gain_by_levels(const QuantisedPair& pair) {
  // In 8 of these, that 1.4% is nearly three times what chance is allowed.
  constexpr std::int64_t kRunElements = 1024;
  const std::vector<Box> boxes = sample_boxes(pair.rounded.shape(), kRunElements);
  const std::optional<Affine> gain =
      gain_by_levels(reals_in(pair.original, boxes), reals_in(pair.rounded, boxes), pair.tolerance);
  return gain ? std::optional(towards_actual(pair, gain->scale, gain->scale_error)) : std::nullopt;
}

std::optional<Affine> gain_by_slope(const QuantisedPair& pair, const DifferenceSums& sums) {
  const Wide squares =
      pair.side == QuantisedSide::Expected ? sums.squared_actual : sums.squared_expected;
  if (squares == 0 || sums.dot_product <= 0) {
    return std::nullopt;
  }
  const Wide slope = sums.dot_product / squares;
  const Wide change = slope - 1;
  const Wide noise = std::max(sums.squared_error / squares - change * change, Wide{0});
  // Scales that make the squared error least shrink values by the noise's share of them. Clipping
  // shrinks them by up to twice that more, and some IQ types stretch them; but on weights of three
  // models and on made-up ones, ggml's quantisers did neither by more than 0.05.
  constexpr Wide kMostBeyondLeastSquares = 0.08;
  const Wide bias = change < 0 || pair.side == QuantisedSide::Both
                        ? noise / slope + std::min(2 * noise, kMostBeyondLeastSquares)
                        : std::min(1.5L * noise, kMostBeyondLeastSquares);
  const auto count = static_cast<Wide>(pair.rounded.element_count() - sums.non_finite_pairs);
  const Wide excess =
      std::abs(change) - pair.tolerance.rtol - pair.tolerance.atol * std::sqrt(count / squares);
  if (excess <= bias) {
    return std::nullopt;
  }
  const OriginalSums original = original_sums(pair);
  const Wide variance_share =
      std::max(1 - original.values * original.values / count / squares, Wide{1e-18});
  // Values that lie close together may all take the level of their block's largest.
  const Wide most_bias = std::min(bias / variance_share, 3 * std::sqrt(variance_share + noise));
  // Noise passes 5 standard errors once in two million tensors.
  const Wide chance = 5 * std::sqrt(original.squared_products) / squares;
  return excess > most_bias + chance
             ? std::optional(towards_actual(pair, slope, noise + chance / 2))
             : std::nullopt;
}

}  // namespace tenspect
