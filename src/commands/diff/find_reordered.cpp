#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/predictions.hpp"
#include "commands/diff/sketch.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Each slice takes up to 200 bytes. A longer axis is not searched.
constexpr std::int64_t kMostSlicesSearched = 1 << 20;
constexpr std::size_t kSliceSourcesKept = 8;
/// Shorter slices can resemble one another by chance.
constexpr std::int64_t kDistinctiveSliceLength = 8;

/// Brings the values near 1.
double sketch_scale(const Evidence& evidence) {
  const Wide rms = evidence.rms(evidence.sums().squared_expected);
  return rms == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(rms), -1000, 1000));
}

/// How far the sketch of `length` values may lie from that of the values that they pass against.
/// A sketch may stretch a distance, and a slice may have more than its share of the error.
double sketch_radius(const Tolerance& tolerance, std::span<const double> sketch,
                     std::int64_t length, double scale) {
  const double typical_norm = 2 * std::sqrt(static_cast<double>(length));
  const Wide norm = std::max(sketch_norm(sketch), typical_norm) / Wide{scale};
  return static_cast<double>(4 * allowed_norm(tolerance, norm, length) * scale);
}

/// Sketches of the slices along one axis, on both sides.
class SlicePairing {
 public:
  SlicePairing(const Evidence& evidence, std::size_t axis)
      : length_(evidence.expected().element_count() / evidence.expected().shape()[axis]),
        scale_(sketch_scale(evidence)),
        tolerance_(evidence.tolerance()),
        expected_(evidence.expected().shape()[axis], length_, scale_),
        actual_(expected_.size(), length_, scale_) {
    const Tiling tiling = plan_pass(evidence.expected(), evidence.actual()).tiling;
    parallel_for(2, [&](std::int64_t side) {
      side == 0 ? expected_.add_slices(evidence.expected(), axis, tiling)
                : actual_.add_slices(evidence.actual(), axis, tiling);
    });
  }

  /// For each of ACTUAL's slices, the one of EXPECTED's that it seems to be.
  [[nodiscard]] std::optional<Index> order() const {
    return length_ == 1 ? order_by_rank() : order_by_nearness();
  }

 private:
  [[nodiscard]] Index order_by_rank() const {
    const std::vector<Projection> sources = sorted_projections(expected_);
    const std::vector<Projection> slices = sorted_projections(actual_);
    Index order(slices.size());
    for (std::size_t rank = 0; rank < slices.size(); ++rank) {
      order[slices[rank].vector] = static_cast<std::int64_t>(sources[rank].vector);
    }
    return order;
  }

  [[nodiscard]] std::optional<Index> order_by_nearness() const {
    SketchIndex unused(expected_);
    Index order(actual_.size());
    const std::int64_t visits_granted = kSketchVisitsGranted + std::ssize(order) * length_;
    // In this order, one search leaves in the cache what the next one reads.
    for (const Projection& projection : sorted_projections(actual_)) {
      const std::size_t slice = projection.vector;
      const double radius = sketch_radius(tolerance_, actual_[slice], length_, scale_);
      const std::vector<std::size_t> nearest = unused.nearest(actual_[slice], radius, 1);
      if (nearest.empty() || unused.visits() > visits_granted) {
        return std::nullopt;
      }
      order[slice] = static_cast<std::int64_t>(nearest.front());
      unused.remove(nearest.front());
    }
    return order;
  }

  std::int64_t length_;
  double scale_;
  Tolerance tolerance_;
  Sketches expected_;
  Sketches actual_;
};

/// A few elements around the focus, all in its slice.
Box window_in_slice(const Evidence& evidence, std::size_t axis) {
  Shape slice_shape = evidence.expected().shape();
  slice_shape[axis] = 1;
  Box window = window_around(evidence.focus().index, slice_shape, kSketchWidth);
  window.start[axis] = evidence.focus().index[axis];
  return window;
}

/// A short slice always has a near neighbour, so the size of the error must decide: one that is
/// out of place differs about as much as values differ from one another.
bool looks_like_noise(const Evidence& evidence, std::size_t axis) {
  constexpr std::int64_t kQuickToSearch = 1 << 16;
  const std::int64_t count = evidence.expected().element_count();
  return count > kQuickToSearch &&
         count / evidence.expected().shape()[axis] < kDistinctiveSliceLength &&
         !is_exact(evidence.tolerance()) && evidence.sums().non_finite_mismatches() == 0 &&
         evidence.sums().max_abs < spread_of(evidence.sample().expected) / 2;
}

/// Whether ACTUAL's values around the focus are much nearer to another slice's than to their own.
bool focus_could_have_moved(const Evidence& evidence, std::size_t axis) {
  const double scale = sketch_scale(evidence);
  Box window = window_in_slice(evidence, axis);
  const std::int64_t length = window.element_count();
  Sketches actual(1, length, scale);
  actual.add(0, 0, LoadedBox(evidence.actual(), window).blends());
  const std::int64_t own = std::exchange(window.start[axis], 0);
  window.extent[axis] = evidence.expected().shape()[axis];
  Sketches expected(window.extent[axis], length, scale);
  constexpr std::int64_t kElementsAtOnce = 1 << 15;
  expected.add_slices(part_of(evidence.expected(), window), axis,
                      row_major_tiling(window.extent, kElementsAtOnce));
  const double radius = std::min(sketch_radius(evidence.tolerance(), actual[0], length, scale),
                                 sketch_distance(actual[0], expected[own]) / 2);
  for (std::int64_t source = 0; source < std::ssize(expected); ++source) {
    if (source != own && sketch_distance(actual[0], expected[source]) <= radius) {
      return true;
    }
  }
  return false;
}

/// Among many short slices, any slice has a near neighbour: two random vectors, sorted, are close.
bool is_closer_than_chance(const Evidence& evidence, std::size_t axis, const DifferenceSums& left) {
  const std::int64_t slices = evidence.expected().shape()[axis];
  const std::int64_t length = evidence.expected().element_count() / slices;
  const Wide chance = std::pow(static_cast<Wide>(slices),
                               -1 / static_cast<Wide>(std::max<std::int64_t>(length, 2)));
  return length >= kDistinctiveSliceLength ||
         std::sqrt(left.squared_error) <= std::sqrt(evidence.sums().squared_error) * chance / 4;
}

std::optional<Cause> find_order_along(const Evidence& evidence, std::size_t axis) {
  if (looks_like_noise(evidence, axis) || !focus_could_have_moved(evidence, axis)) {
    return std::nullopt;
  }
  std::optional<Index> order = SlicePairing(evidence, axis).order();
  if (!order) {
    return std::nullopt;
  }
  Index first_sources(order->data(), order->data() + std::min(order->size(), kSliceSourcesKept));
  const std::optional<DifferenceSums> left = evidence.residual(
      with_slices_in_order(evidence.expected(), axis, std::move(*order)), evidence.tolerance());
  if (!left || !is_closer_than_chance(evidence, axis, *left)) {
    return std::nullopt;
  }
  return Reordered{axis, std::move(first_sources)};
}

}  // namespace

std::optional<Cause> find_reordered(const Evidence& evidence) {
  if (!evidence.could_be_rearranged()) {
    return std::nullopt;
  }
  // The fewer the slices, the simpler the cause.
  const Shape& shape = evidence.expected().shape();
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::stable_sort(axes.begin(), axes.end(),
                   [&](std::size_t left, std::size_t right) { return shape[left] < shape[right]; });
  for (const std::size_t axis : axes) {
    if (shape[axis] > 1 && shape[axis] <= kMostSlicesSearched) {
      if (std::optional<Cause> cause = find_order_along(evidence, axis)) {
        return cause;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
