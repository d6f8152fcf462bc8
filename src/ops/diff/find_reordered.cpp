#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/limits.hpp"
#include "core/parallel.hpp"
#include "ops/diff/boxes.hpp"
#include "ops/diff/finders.hpp"
#include "ops/diff/predictions.hpp"
#include "ops/diff/sketch.hpp"
#include "tensor/reading.hpp"

namespace tenspect {
namespace {

/// Each slice takes about 200 bytes. A longer axis is not searched.
constexpr Limit kReorderedSlicesLimit{"slices searched for another order", 1 << 20};
constexpr std::size_t kSliceSourcesKept = 8;
/// Shorter slices can resemble one another by chance.
constexpr std::int64_t kDistinctiveSliceLength = 8;

/// Sketches of the slices along one axis, on both sides.
class SlicePairing {
 public:
  SlicePairing(const Evidence& evidence, const Box& box, std::size_t axis)
      : length_(box.element_count() / box.extent[axis]),
        scale_(scale_for(evidence)),
        tolerance_(evidence.tolerance()),
        expected_(box.extent[axis], length_, scale_),
        actual_(box.extent[axis], length_, scale_) {
    const std::array parts{part_of(evidence.expected(), box), part_of(evidence.actual(), box)};
    const Tiling tiling = plan_pass(parts[0], parts[1]).tiling;
    parallel_for(2, [&](std::int64_t side) {
      (side == 0 ? expected_ : actual_).add_slices(parts[side], axis, tiling);
    });
  }

  /// Whether ACTUAL's `slice` is near one of EXPECTED's in another place.
  [[nodiscard]] bool could_have_moved(std::size_t slice) const {
    const double radius = radius_for(slice);
    for (std::size_t source = 0; source < expected_.size(); ++source) {
      if (source != slice && sketch_distance(actual_[slice], expected_[source]) <= radius) {
        return true;
      }
    }
    return false;
  }

  /// For each of ACTUAL's slices, the one of EXPECTED's that it seems to be.
  [[nodiscard]] std::optional<Index> order() const {
    return length_ == 1 ? order_by_rank() : order_by_nearness();
  }

 private:
  static double scale_for(const Evidence& evidence) {
    const Wide rms = evidence.rms(evidence.sums().squared_expected);
    return rms == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(rms), -1000, 1000));
  }

  /// A sketch may stretch a distance, and a slice may have more than its share of the error.
  [[nodiscard]] double radius_for(std::size_t slice) const {
    const double typical_norm = 2 * std::sqrt(static_cast<double>(length_));
    const Wide norm = std::max(sketch_norm(actual_[slice]), typical_norm) / Wide{scale_};
    return static_cast<double>(4 * allowed_norm(tolerance_, norm, length_) * scale_);
  }

  [[nodiscard]] Index order_by_rank() const {
    const auto ranked = [](const Sketches& values) {
      Index slices(values.size());
      std::iota(slices.begin(), slices.end(), 0);
      std::stable_sort(slices.begin(), slices.end(), [&](std::int64_t left, std::int64_t right) {
        return values[left][0] < values[right][0];
      });
      return slices;
    };
    const Index sources = ranked(expected_);
    const Index slices = ranked(actual_);
    Index order(slices.size());
    for (std::size_t rank = 0; rank < slices.size(); ++rank) {
      order[slices[rank]] = sources[rank];
    }
    return order;
  }

  [[nodiscard]] std::optional<Index> order_by_nearness() const {
    SketchIndex unused(expected_);
    Index order(actual_.size());
    for (std::size_t slice = 0; slice < actual_.size(); ++slice) {
      const std::vector<std::size_t> nearest = unused.nearest(actual_[slice], radius_for(slice), 1);
      if (nearest.empty()) {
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
  const std::int64_t slices = std::exchange(slice_shape[axis], 1);
  const std::int64_t elements =
      std::clamp<std::int64_t>(kReorderedSlicesLimit.maximum / slices, 1, kProbeElements);
  Box window = window_around(evidence.focus().index, slice_shape, elements);
  window.start[axis] = evidence.focus().index[axis];
  return window;
}

/// A slice that is out of place differs about as much as values differ from one another.
/// This spares large tensors with a little noise the reading of every slice.
bool looks_like_noise(const Evidence& evidence, const Box& window) {
  constexpr std::int64_t kQuickToSearch = 1 << 16;
  if (is_exact(evidence.tolerance()) || evidence.sums().non_finite_mismatches() > 0 ||
      evidence.expected().element_count() <= kQuickToSearch) {
    return false;
  }
  Wide spread = spread_of(evidence.sample().expected);
  if (window.element_count() >= kDistinctiveSliceLength) {
    spread = std::fmin(spread, spread_of(LoadedBox(evidence.expected(), window).doubles()));
  }
  const DifferenceSums sums =
      measure(part_of(evidence.expected(), window), part_of(evidence.actual(), window), {}).sums;
  return std::sqrt(sums.squared_error / static_cast<Wide>(window.element_count())) < spread / 5;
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
  const Shape& shape = evidence.expected().shape();
  Box probe = window_in_slice(evidence, axis);
  if (looks_like_noise(evidence, probe)) {
    return std::nullopt;
  }
  probe.start[axis] = 0;
  probe.extent[axis] = shape[axis];
  if (!SlicePairing(evidence, probe, axis).could_have_moved(evidence.focus().index[axis])) {
    return std::nullopt;
  }
  std::optional<Index> order = SlicePairing(evidence, whole_box(shape), axis).order();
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
    if (shape[axis] > 1 && shape[axis] <= kReorderedSlicesLimit.maximum) {
      if (std::optional<Cause> cause = find_order_along(evidence, axis)) {
        return cause;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
