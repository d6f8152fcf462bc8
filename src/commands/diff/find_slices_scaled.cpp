#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/predictions.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Each slice takes 40 bytes. A longer axis is not searched.
constexpr std::int64_t kMostSlicesScaled = 1 << 20;
/// One value sets a slice's scale, which leaves three to contradict it.
constexpr std::size_t kFewestSliceValues = 4;

/// Least squares for a line through zero.
struct ScaleSums {
  Wide products = 0;
  Wide squares = 0;

  void add(double expected, double actual) {
    if (std::isfinite(expected) && std::isfinite(actual)) {
      products += Wide{expected} * actual;
      squares += Wide{expected} * expected;
    }
  }
  void add(const PairSample& sample) {
    for (std::size_t i = 0; i < sample.expected.size(); ++i) {
      add(sample.expected[i], sample.actual[i]);
    }
  }
  [[nodiscard]] double scale() const {
    return squares > 0 ? static_cast<double>(products / squares) : 1;
  }
};

/// Whether, in the focus's slice and a few others, a scale for each fits the bulk of the values,
/// and plainly better than one for all.
bool slices_look_scaled(const Evidence& evidence, std::size_t axis) {
  constexpr std::int64_t kMostProbes = 8;
  const Shape& shape = evidence.expected().shape();
  const std::int64_t probe_count = std::min(kMostProbes, shape[axis]);
  std::vector<PairSample> probes;
  ScaleSums pooled;
  Wide own_misses = 0;
  for (std::int64_t i = 0; i < probe_count; ++i) {
    Index index = evidence.focus().index;
    // Even steps would meet the same place in every head.
    const std::int64_t step = shape[axis] / probe_count;
    index[axis] = (index[axis] + i * step + i * (i + 1) / 2 % step) % shape[axis];
    const Box window = window_in_slice(index, shape, axis, kProbeElements);
    PairSample probe =
        bulk_of({reals_in(evidence.expected(), window), reals_in(evidence.actual(), window)});
    if (distinct_values(probe.expected).size() < kFewestSliceValues) {
      continue;
    }
    ScaleSums own;
    own.add(probe);
    const Wide misses = squared_misses(probe, {own.scale()});
    if (std::sqrt(misses / static_cast<Wide>(probe.actual.size())) >
        kSmallErrorShare * spread_of(probe.actual)) {
      return false;
    }
    const Wide rounding = evidence.precision().relative();
    const Wide by_rounding = rounding * rounding * squared_misses(probe, {0});
    const Wide absolute = evidence.precision().absolute(own.scale());
    const Wide by_steps = absolute * absolute * static_cast<Wide>(probe.actual.size());
    // Where the largest error lies, a true scale removes most of it. This spares noise the others.
    if (i == 0 && std::ssize(probe.actual) == window.element_count() &&
        misses > std::max(squared_misses(probe, {1}) / 2, by_rounding + by_steps)) {
      return false;
    }
    own_misses += std::max(misses, by_rounding / 16);
    pooled.add(probe);
    probes.push_back(std::move(probe));
  }
  Wide pooled_misses = 0;
  for (const PairSample& probe : probes) {
    pooled_misses += squared_misses(probe, {pooled.scale()});
  }
  // With one true scale and 4 values in a slice, the ratio is near 4 / 3.
  return probes.size() > 1 && pooled_misses > 4 * own_misses;
}

/// Calls `take(slice, position)` for each position of `box`, in row-major order.
template <class Take>
void for_each_slice_position(const Box& box, std::size_t axis, const Take& take) {
  const AxisSplit split = split_at(box.extent, axis);
  std::size_t position = 0;
  for (std::int64_t outer = 0; outer < split.outer; ++outer) {
    for (std::int64_t slice = 0; slice < box.extent[axis]; ++slice) {
      for (std::int64_t inner = 0; inner < split.inner; ++inner) {
        take(static_cast<std::size_t>(box.start[axis] + slice), position++);
      }
    }
  }
}

std::vector<ScaleSums> sums_by_slice(const Evidence& evidence, std::size_t axis) {
  std::vector<ScaleSums> sums(static_cast<std::size_t>(evidence.expected().shape()[axis]));
  const Tiling tiling = plan_pass(evidence.expected(), evidence.actual()).tiling;
  for (std::int64_t tile = 0; tile < tiling.size(); ++tile) {
    const Box box = tiling[tile];
    const std::vector<double> expected = reals_in(evidence.expected(), box);
    const std::vector<double> actual = reals_in(evidence.actual(), box);
    for_each_slice_position(box, axis, [&](std::size_t slice, std::size_t position) {
      sums[slice].add(expected[position], actual[position]);
    });
  }
  return sums;
}

std::optional<Cause> find_scales_along(const Evidence& evidence, std::size_t axis) {
  std::vector<double> scales;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  for (const ScaleSums& sums : sums_by_slice(evidence, axis)) {
    scales.push_back(sums.scale());
    if (sums.squares > 0) {
      least = std::min(least, scales.back());
      most = std::max(most, scales.back());
    }
  }
  const Tensor predicted =
      mapped(evidence.expected(),
             [scales = std::move(scales), axis](const Box& box, std::span<double> values) {
               for_each_slice_position(box, axis, [&](std::size_t slice, std::size_t position) {
                 values[position] *= scales[slice];
               });
             });
  const PairPrecision& precision = evidence.precision();
  // A scale that was fitted to one slice may be off by as much again as a value's rounding.
  const Precision rounding{precision.relative(), 2 * precision.absolute(std::max(-least, most))};
  const Wide rms = evidence.rms(evidence.sums().squared_actual);
  const std::optional<DifferenceSums> left =
      evidence.residual(predicted, widened_by(evidence.tolerance(), rounding, rms));
  if (!left || rms == 0) {
    return std::nullopt;
  }
  // Two digits, or more where the range needs them and the noise allows.
  const auto shortened = [&](double scale) {
    const Wide noise = std::abs(scale) * evidence.rms(left->squared_error) / rms;
    return roundest_near(scale,
                         std::max(noise, Wide{std::min(std::abs(scale), most - least)} / 100));
  };
  return SlicesScaled{axis, shortened(least), shortened(most)};
}

}  // namespace

std::optional<Cause> find_slices_scaled(const Evidence& evidence) {
  if (!evidence.could_be_scaled() || evidence.sums().non_finite_mismatches() > 0 ||
      is_complex_valued(evidence.expected()) || is_complex_valued(evidence.actual())) {
    return std::nullopt;
  }
  const Shape& shape = evidence.expected().shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && shape[axis] <= kMostSlicesScaled && slices_look_scaled(evidence, axis)) {
      if (std::optional<Cause> cause = find_scales_along(evidence, axis)) {
        return cause;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
