#include <algorithm>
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
/// Shorter slices can resemble one another by chance.
constexpr std::int64_t kDistinctiveSliceLength = 8;

/// Brings the values near 1.
double sketch_scale(const Evidence& evidence) {
  const Wide rms = evidence.rms(evidence.sums().squared_expected);
  return rms == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(rms), -1000, 1000));
}

/// How far the sketch of `length` values may lie from that of the values that they pass against.
/// Eight random projections stretch a distance by up to about 2, and a slice may have twice its
/// share of the error: hence the 4.
double sketch_radius(const Tolerance& tolerance, std::span<const double> sketch,
                     std::int64_t length, double scale) {
  const double typical_norm = 2 * std::sqrt(static_cast<double>(length));
  const Wide norm = std::max(sketch_norm(sketch), typical_norm) / Wide{scale};
  return static_cast<double>(4 * allowed_norm(tolerance, norm, length) * scale);
}

/// Sketches of the slices along one axis on both sides, within a box that spans that axis.
class SlicePairing {
 public:
  SlicePairing(const Evidence& evidence, std::size_t axis, const Box& box)
      : length_(box.element_count() / box.extent[axis]),
        scale_(sketch_scale(evidence)),
        tolerance_(evidence.tolerance()),
        expected_(box.extent[axis], length_, scale_),
        actual_(expected_.size(), length_, scale_) {
    const Tensor expected = part_of(evidence.expected(), box);
    const Tensor actual = part_of(evidence.actual(), box);
    const Pass pass = plan_pass(expected, actual);
    parallel_for(2, [&](std::int64_t side) {
      side == 0 ? expected_.add_slices(expected, axis, pass.tiling)
                : actual_.add_slices(actual, axis, pass.tiling);
    });
  }

  /// For each of ACTUAL's slices, the one of EXPECTED's that it seems to be.
  [[nodiscard]] std::optional<Index> order() const {
    return length_ == 1 ? order_by_rank() : order_by_nearness();
  }

 private:
  /// Such a slice keeps its place, though others may equal it too.
  [[nodiscard]] bool is_in_place(std::size_t slice) const {
    return sketch_distance(expected_[slice], actual_[slice]) == 0;
  }

  [[nodiscard]] std::vector<Projection> moved_slices(const Sketches& sketches) const {
    std::vector<Projection> moved = sorted_projections(sketches);
    std::erase_if(moved, [&](const Projection& slice) { return is_in_place(slice.vector); });
    return moved;
  }

  [[nodiscard]] Index unchanged_order() const {
    Index order(actual_.size());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  [[nodiscard]] Index order_by_rank() const {
    const std::vector<Projection> sources = moved_slices(expected_);
    const std::vector<Projection> slices = moved_slices(actual_);
    Index order = unchanged_order();
    for (std::size_t rank = 0; rank < slices.size(); ++rank) {
      order[slices[rank].vector] = static_cast<std::int64_t>(sources[rank].vector);
    }
    return order;
  }

  [[nodiscard]] std::optional<Index> order_by_nearness() const {
    SketchIndex unused(expected_);
    for (std::size_t slice = 0; slice < actual_.size(); ++slice) {
      if (is_in_place(slice)) {
        unused.remove(slice);
      }
    }
    Index order = unchanged_order();
    const std::int64_t visits_granted = kSketchVisitsGranted + std::ssize(order) * length_;
    // In this order, one search leaves in the cache what the next one reads.
    for (const Projection& projection : moved_slices(actual_)) {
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

/// Among many short slices each has a near neighbour, so searching them is slow and proves little.
/// It is worth it only if some error is as large as a value that is out of place would make it.
bool looks_like_noise(const Evidence& evidence, std::size_t axis) {
  constexpr std::int64_t kQuickToSearch = 1 << 16;
  const std::int64_t count = evidence.expected().element_count();
  return count > kQuickToSearch &&
         count / evidence.expected().shape()[axis] < kDistinctiveSliceLength &&
         !is_exact(evidence.tolerance()) && evidence.sums().non_finite_mismatches() == 0 &&
         evidence.sums().max_abs < spread_of(evidence.finite_sample().expected) / 2;
}

/// Whether a longer stretch of ACTUAL around the focus could be of EXPECTED's slice `source`.
bool stretch_could_be_of(const Evidence& evidence, std::size_t axis, std::int64_t source) {
  const Tolerance& tolerance = evidence.tolerance();
  const Box own = window_in_slice(evidence.focus().index, evidence.expected().shape(), axis,
                                  kSampleRunElements);
  const auto sums_against = [&](std::int64_t slice) {
    Box window = own;
    window.start[axis] = slice;
    return measure(part_of(evidence.expected(), window), part_of(evidence.actual(), own), tolerance)
        .sums;
  };
  const DifferenceSums sums = sums_against(source);
  if (!tolerance.max_rel_rmse || evidence.sums().non_finite_mismatches() > 0) {
    return tolerance.max_rel_rmse ? sums.non_finite_mismatches() == 0 : sums.mismatches == 0;
  }
  return sums.squared_error <= sums_against(own.start[axis]).squared_error / 2;
}

/// Whether ACTUAL's values around the focus are much nearer to another slice's than to their own.
bool focus_could_have_moved(const Evidence& evidence, std::size_t axis) {
  const double scale = sketch_scale(evidence);
  Box window =
      window_in_slice(evidence.focus().index, evidence.expected().shape(), axis, kSketchWidth);
  const std::int64_t length = window.element_count();
  Sketches actual(1, length, scale);
  actual.add(0, 0, reals_in(evidence.actual(), window));
  const std::int64_t own = std::exchange(window.start[axis], 0);
  window.extent[axis] = evidence.expected().shape()[axis];
  Sketches expected(window.extent[axis], length, scale);
  constexpr std::int64_t kElementsAtOnce = 1 << 15;
  expected.add_slices(part_of(evidence.expected(), window), axis,
                      row_major_tiling(window.extent, kElementsAtOnce));
  const double radius = std::min(sketch_radius(evidence.tolerance(), actual[0], length, scale),
                                 sketch_distance(actual[0], expected[own]) / 2);
  // Under a tolerance a few of many slices are near by chance. Sparse ones may all be.
  int reads_left = 256;
  for (std::int64_t source = 0; source < std::ssize(expected); ++source) {
    if (source != own && sketch_distance(actual[0], expected[source]) <= radius &&
        (reads_left-- == 0 || stretch_could_be_of(evidence, axis, source))) {
      return true;
    }
  }
  return false;
}

/// Among n random points in d dimensions, the nearest neighbour lies about n^(-1/d) times as far
/// as a typical one; two sorted vectors differ by n^(-1/2). A true order leaves far less than that.
bool is_closer_than_chance(const Evidence& evidence, std::size_t axis, const DifferenceSums& left) {
  const std::int64_t slices = evidence.expected().shape()[axis];
  const std::int64_t length = evidence.expected().element_count() / slices;
  const Wide chance = std::pow(static_cast<Wide>(slices),
                               -1 / static_cast<Wide>(std::max<std::int64_t>(length, 2)));
  return length >= kDistinctiveSliceLength ||
         std::sqrt(left.squared_error) <= std::sqrt(evidence.sums().squared_error) * chance / 4;
}

/// The order that the values in `box` suggest, if it holds on all.
std::optional<Cause> order_seen_in(const Evidence& evidence, std::size_t axis, const Box& box) {
  std::optional<Index> order = SlicePairing(evidence, axis, box).order();
  if (!order) {
    return std::nullopt;
  }
  const std::optional<DifferenceSums> left = evidence.residual(
      with_slices_in_order(evidence.expected(), axis, *order), evidence.tolerance());
  if (!left || !is_closer_than_chance(evidence, axis, *left)) {
    return std::nullopt;
  }
  return Reordered{axis, std::move(*order)};
}

std::optional<Cause> find_order_along(const Evidence& evidence, std::size_t axis) {
  if (looks_like_noise(evidence, axis) || !focus_could_have_moved(evidence, axis)) {
    return std::nullopt;
  }
  // A short piece tells dense slices apart as well as all of each would: a sketch keeps only 8
  // numbers of either. Sparse or padded slices may agree on it, and are then sketched whole.
  constexpr std::int64_t kPieceLength = 8 * kSketchWidth;
  const Box whole = whole_box(evidence.expected().shape());
  Box pieces = window_in_slice(evidence.focus().index, whole.extent, axis, kPieceLength);
  pieces.start[axis] = 0;
  pieces.extent[axis] = whole.extent[axis];
  if (pieces.element_count() <= whole.element_count() / 4) {
    if (std::optional<Cause> cause = order_seen_in(evidence, axis, pieces)) {
      return cause;
    }
  }
  return order_seen_in(evidence, axis, whole);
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
