#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "commands/diff/finders.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// The smallest box around the indices that it is given, from any thread.
class MismatchHull {
 public:
  MismatchHull(const Evidence& evidence, ValueTolerance threshold)
      : evidence_(&evidence), threshold_(threshold) {}

  /// Takes in the mismatches in `box`, unless the hull is too large already.
  void add_mismatches_in(const Box& box) {
    if (is_too_large()) {
      return;
    }
    const LoadedBox expected(evidence_->expected(), box);
    const LoadedBox actual(evidence_->actual(), box);
    // Only the first and the last mismatch of a row can widen the hull.
    const auto row_length = static_cast<std::size_t>(box.extent.back());
    std::size_t row_end = 0;
    std::optional<std::size_t> previous;
    const auto add_position = [&](std::optional<std::size_t> position) {
      return !position || add(box.index_of(static_cast<std::int64_t>(*position)));
    };
    const auto visit = [&](std::size_t position) {
      const std::optional<std::size_t> last_of_row = std::exchange(previous, position);
      if (position < row_end) {
        return true;
      }
      row_end = (position / row_length + 1) * row_length;
      return add_position(last_of_row) && add_position(position);
    };
    static_cast<void>(compare_runs(runs_of(expected, actual), {threshold_, visit}));
    add_position(previous);
  }

  /// Scattered mismatches show in these few values already.
  void add_sampled_mismatches() {
    const Shape& shape = evidence_->expected().shape();
    add_mismatches_in(window_around(evidence_->focus().index, shape, 1));
    for (const Box& box : sample_boxes(shape)) {
      add_mismatches_in(box);
    }
  }

  [[nodiscard]] bool is_too_large() const {
    const std::lock_guard lock(mutex_);
    return is_too_large_;
  }

  [[nodiscard]] std::optional<Box> box() const { return is_too_large() ? std::nullopt : hull_; }

 private:
  /// Returns whether the hull is still small enough.
  bool add(const Index& index) {
    const std::lock_guard lock(mutex_);
    if (!hull_) {
      hull_ = Box{index, Shape(index.size(), 1)};
    }
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const std::int64_t end = std::max(hull_->start[axis] + hull_->extent[axis], index[axis] + 1);
      hull_->start[axis] = std::min(hull_->start[axis], index[axis]);
      hull_->extent[axis] = end - hull_->start[axis];
    }
    is_too_large_ = hull_->element_count() > evidence_->expected().element_count() / 4;
    return !is_too_large_;
  }

  const Evidence* evidence_;
  ValueTolerance threshold_;
  mutable std::mutex mutex_;
  std::optional<Box> hull_;
  bool is_too_large_ = false;
};

/// The box around the values that fail `threshold`, if it holds at most a quarter of all.
std::optional<Box> small_hull(const Evidence& evidence, ValueTolerance threshold) {
  MismatchHull hull(evidence, threshold);
  hull.add_sampled_mismatches();
  if (hull.is_too_large()) {
    return std::nullopt;
  }
  const Pass pass = plan_pass(evidence.expected(), evidence.actual());
  parallel_for(
      pass.tiling.size(), [&](std::int64_t i) { hull.add_mismatches_in(pass.tiling[i]); },
      pass.max_workers);
  return hull.box();
}

DifferenceSums sums_outside(const Evidence& evidence, const Box& box) {
  DifferenceSums sums;
  const auto add_slab = [&](Box slab, std::size_t axis, std::int64_t start, std::int64_t end) {
    slab.start[axis] = start;
    slab.extent[axis] = end - start;
    if (end > start) {
      sums.add(measure(part_of(evidence.expected(), slab), part_of(evidence.actual(), slab),
                       evidence.tolerance())
                   .sums);
    }
  };
  Box rest = whole_box(evidence.expected().shape());
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    add_slab(rest, axis, 0, box.start[axis]);
    add_slab(rest, axis, box.start[axis] + box.extent[axis], rest.extent[axis]);
    rest.start[axis] = box.start[axis];
    rest.extent[axis] = box.extent[axis];
  }
  return sums;
}

/// The most that an error outside a region may be, or the region merely holds the peak of some
/// noise: a quarter of the largest error, or else a thousandth of the largest relative one.
ValueTolerance background_bounds(const Evidence& evidence) {
  const DifferenceSums& all = evidence.sums();
  // Under any noise a few values near zero have huge relative errors, the k-th about 1 / k of the
  // largest. Chance does not put 8 of them a thousand times above the rest.
  constexpr std::int64_t kTooManyForChance = 8;
  const bool is_relative = evidence.tolerance().rtol > 0 && all.mismatches >= kTooManyForChance;
  return {is_relative ? static_cast<double>(all.max_rel / 1000) : 0,
          static_cast<double>(all.max_abs / 4)};
}

bool could_stand_out(const Evidence& evidence) {
  const auto is_scattered = [&](ValueTolerance threshold) {
    MismatchHull hull(evidence, threshold);
    hull.add_sampled_mismatches();
    return hull.is_too_large();
  };
  const ValueTolerance bounds = background_bounds(evidence);
  return evidence.sums().non_finite_mismatches() > 0 || !is_scattered({0, bounds.atol}) ||
         !is_scattered({bounds.rtol, 0});
}

bool is_confined_to(const Evidence& evidence, const Box& box) {
  DifferenceSums outside = sums_outside(evidence, box);
  // As if the box had been mended.
  outside.squared_expected = evidence.sums().squared_expected;
  const ValueTolerance bounds = background_bounds(evidence);
  return passes(outside, evidence.tolerance()) && evidence.rest_agrees(box) &&
         (evidence.sums().non_finite_mismatches() > 0 || outside.max_abs <= bounds.atol ||
          (bounds.rtol > 0 && outside.max_rel <= bounds.rtol));
}

/// Under a threshold, the smallest errors of a region go unseen and may shrink its box. So a box
/// that spans 7 / 8 of an axis is taken to span all of it.
Box widened_to_edges(const Box& box, const Shape& shape) {
  Box widened = box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] - box.extent[axis] <= shape[axis] / 8) {
      widened.start[axis] = 0;
      widened.extent[axis] = shape[axis];
    }
  }
  return widened.element_count() <= element_count_of(shape) / 4 ? widened : box;
}

/// What counts as a wrong value. A limit on the norm does not say, so thresholds of 4, 16, 64 and
/// 256 times the rms error that it allows are tried: normal noise rarely reaches the first.
std::vector<ValueTolerance> region_thresholds(const Evidence& evidence) {
  const Tolerance& tolerance = evidence.tolerance();
  const DifferenceSums& sums = evidence.sums();
  const bool has_few_mismatches = sums.mismatches <= evidence.expected().element_count() / 4;
  std::vector<ValueTolerance> thresholds;
  if (has_few_mismatches) {
    thresholds.push_back({tolerance.rtol, tolerance.atol});
  }
  const Wide lowest = 4 * tolerance.max_rel_rmse.value_or(0) * evidence.rms(sums.squared_expected);
  Wide level = lowest;
  for (int step = 0; step < 4 && level > 0 && level <= sums.max_abs / 2; ++step, level *= 4) {
    thresholds.push_back({0, static_cast<double>(level)});
  }
  return thresholds;
}

}  // namespace

std::optional<Cause> find_region(const Evidence& evidence) {
  const std::vector<ValueTolerance> thresholds = region_thresholds(evidence);
  if (evidence.expected().element_count() < 4 || thresholds.empty() || !could_stand_out(evidence)) {
    return std::nullopt;
  }
  for (const ValueTolerance threshold : thresholds) {
    std::optional<Box> box = small_hull(evidence, threshold);
    const bool is_equal_outside = threshold.atol == 0 && threshold.rtol == 0;
    if (box && !is_equal_outside && evidence.tolerance().max_rel_rmse) {
      box = widened_to_edges(*box, evidence.expected().shape());
    }
    if (box && (is_equal_outside || is_confined_to(evidence, *box))) {
      return Region{box->start, box->extent};
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
