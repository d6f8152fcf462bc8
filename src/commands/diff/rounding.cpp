#include "commands/diff/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "commands/diff/block_fit.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/quantiser_gain.hpp"
#include "commands/diff/sample.hpp"
#include "kernels/step_errors.hpp"
#include "tensor/storage/dequantised.hpp"

namespace tenspect {
namespace {

/// Zeros have a relative error of 1, and ternary quantisation leaves up to 0.83.
constexpr double kMostRoundedRelRmse = 0.9;

/// The rounding of both sides together, on top of a given tolerance.
class Allowance {
 public:
  Allowance(const Tensor& expected, const Tensor& actual, const Tolerance& given)
      : expected_(&expected), actual_(&actual), tolerance_{given.rtol, given.atol} {
    for (const Tensor* side : {&expected, &actual}) {
      const Rounding rounding = rounding_of(*side);
      // An error relative to the true value is a little larger relative to the rounded one.
      tolerance_.rtol += rounding.relative * (side == &expected ? 1 + 2 * rounding.relative : 1);
      tolerance_.atol += rounding.absolute;
      if (std::optional<Tensor> steps = steps_of(*side, rounding)) {
        steps_.push_back(*std::move(steps));
        most_steps_ = std::max(most_steps_, rounding.most_steps);
        rms_steps_ =
            rounding.most_steps > 0.5 ? std::max(rms_steps_, rounding.rms_steps) : rms_steps_;
        is_searched_ |= rounding.is_searched;
        is_reversed_ = side == &expected;
      }
    }
  }

  /// All but the comparison.
  [[nodiscard]] Judgement measure_all(ProgressShare progress) const {
    if (steps_.empty()) {
      return {measure(*expected_, *actual_, tolerance_, progress)};
    }
    std::mutex mutex;
    StepErrors errors;
    // Under this tolerance only a NaN or an infinity is a mismatch.
    Measurement measurement =
        measure(*expected_, *actual_, {0, std::numeric_limits<float>::max()}, progress,
                [&](const Box& box, const LoadedBox& expected, const LoadedBox& actual) {
                  const Scratch steps(actual.size() * sizeof(float));
                  read_steps(steps_, box, steps.as<float>());
                  const StepErrors part = step_errors(runs_of(expected, actual),
                                                      steps.as<float>().data(), query(most_steps_));
                  const std::lock_guard lock(mutex);
                  errors.add(part);
                });
    measurement.sums.max_excess = measurement.sums.max_abs;
    const auto fail_values = [&](std::int64_t count, std::vector<DifferingValue> first) {
      measurement.sums.mismatches += count;
      keep_first(measurement.first_mismatches, std::move(first));
    };
    const std::optional<QuantisedPair> pair =
        errors.differing > 0 ? quantised_pair() : std::nullopt;
    std::optional<Affine> gain = pair ? gain_by_levels(*pair) : std::nullopt;
    // Plain rounding to a few levels may leave any slope.
    if (!gain && pair && errors.beyond_half > 0) {
      gain = gain_by_slope(*pair, measurement.sums);
    }
    const auto [limit_steps, count] = !gain ? broken_limit(errors)
                                      : errors.beyond_half > 0
                                          ? BrokenLimit{0.5, errors.beyond_half}
                                          : BrokenLimit{0, errors.differing};
    if (count > 0) {
      fail_values(count, first_beyond(limit_steps));
    } else if (pair && errors.overshooting + errors.beyond_one > 0) {
      const WrongPatches patches = find_wrong_patches(*pair);
      std::vector<DifferingValue> first;
      for (const Index& index : patches.first) {
        first.push_back({index, expected_->at(index), actual_->at(index)});
      }
      fail_values(patches.value_count, std::move(first));
    }
    return {std::move(measurement), {}, gain};
  }

  /// Steps have no place in a `Tolerance`, so they become a limit on the norm.
  [[nodiscard]] Tolerance as_tolerance() const {
    double rel_rmse = 0;
    for (const Tensor& steps : steps_) {
      const Tensor& side = &steps == &steps_.back() && !is_reversed_ ? *actual_ : *expected_;
      const std::vector<Box> boxes = sample_boxes(side.shape());
      const auto norm = [&](const Tensor& tensor) {
        const std::vector<double> values = reals_in(tensor, boxes);
        return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
      };
      const double share = norm(steps) / norm(side) / 2;
      rel_rmse += std::isfinite(share) ? share : 0;
    }
    return rel_rmse > 0 ? Tolerance{0, 0, std::min(rel_rmse + tolerance_.rtol, 0.5)} : tolerance_;
  }

 private:
  struct BrokenLimit {
    double steps;
    std::int64_t count;
  };

  [[nodiscard]] StepQuery query(double most_steps) const {
    return {{tolerance_.rtol, tolerance_.atol}, most_steps, is_reversed_};
  }

  /// Empty if the limit of half a step for each value says all.
  [[nodiscard]] std::optional<QuantisedPair> quantised_pair() const {
    if (most_steps_ <= 0.5 || actual_->rank() == 0 || is_complex_valued(*expected_) ||
        is_complex_valued(*actual_)) {
      return std::nullopt;
    }
    const Tensor& rounded = is_reversed_ ? *expected_ : *actual_;
    const Strides strides = readable_storage(rounded).access_strides(rounded.layout());
    std::vector<std::size_t> axes(rounded.rank());
    std::iota(axes.begin(), axes.end(), 0);
    // GGUF's blocks lie in a row. GPTQ stores a weight transposed, and works along its last axis.
    const auto along = std::find_if(axes.begin(), axes.end() - 1, [&](std::size_t axis) {
      return strides[axis] == 1 && rounded.shape()[axis] > 1 &&
             rms_steps_ < Quantised::kCalibrated.rms_steps;
    });
    std::iter_swap(along, axes.end() - 1);
    const auto turned = [&](const Tensor& tensor) {
      return tensor.with_layout(tensor.layout().permuted(axes));
    };
    std::vector<Tensor> steps = steps_;
    std::ranges::transform(steps, steps.begin(), turned);
    return QuantisedPair{turned(is_reversed_ ? *actual_ : *expected_),
                         turned(rounded),
                         std::move(steps),
                         axes.back(),
                         steps_.size() > 1 ? QuantisedSide::Both
                         : is_reversed_    ? QuantisedSide::Expected
                                           : QuantisedSide::Actual,
                         {tolerance_.rtol, tolerance_.atol},
                         rms_steps_};
  }

  /// The limit that applies to these errors, and how many values are past it.
  [[nodiscard]] BrokenLimit broken_limit(const StepErrors& errors) const {
    const auto count = static_cast<double>(std::max<std::int64_t>(errors.differing, 1));
    const double rms =
        std::sqrt(static_cast<double>(errors.squares) / StepErrors::kSquareUnits / count);
    // Three standard errors of an rms are below 2 / sqrt(n) of it.
    if (rms > rms_steps_ * (1 + 2 / std::sqrt(count))) {
      return {0.5, errors.beyond_half};
    }
    // Plain rounding clips by up to one step, and never overshoots. A search for scales does so all
    // over the tensor, and only then are large errors its doing rather than damage.
    constexpr double kLeastSearchedShare = 0.002;
    return is_searched_ || static_cast<double>(errors.overshooting) >= kLeastSearchedShare * count
               ? BrokenLimit{most_steps_, errors.beyond_most}
               : BrokenLimit{1, errors.beyond_one};
  }

  [[nodiscard]] std::vector<DifferingValue> first_beyond(double limit_steps) const {
    std::vector<DifferingValue> first;
    const Tiling tiling = plan_pass(*expected_, *actual_).tiling;
    for (std::int64_t tile = 0; tile < tiling.size(); ++tile) {
      const Box box = tiling[tile];
      if (first.size() == kMismatchesKept && first.back().index < box.start) {
        break;
      }
      const LoadedBox expected(*expected_, box);
      const LoadedBox actual(*actual_, box);
      const Scratch steps(actual.size() * sizeof(float));
      read_steps(steps_, box, steps.as<float>());
      std::vector<DifferingValue> more;
      // Halves each range that holds one.
      const auto search = [&](const auto& self, std::size_t start, std::size_t count) -> void {
        const RunPair runs{{expected.dtype(), expected.element(start)},
                           {actual.dtype(), actual.element(start)},
                           count};
        if (more.size() == kMismatchesKept ||
            step_errors(runs, &steps.as<float>()[start], query(limit_steps)).beyond_most == 0) {
          return;
        }
        if (count == 1) {
          more.push_back({box.index_of(static_cast<std::int64_t>(start)), expected.at(start),
                          actual.at(start)});
          return;
        }
        self(self, start, count / 2);
        self(self, start + count / 2, count - count / 2);
      };
      search(search, 0, actual.size());
      keep_first(first, std::move(more));
    }
    return first;
  }

  const Tensor* expected_;
  const Tensor* actual_;
  Tolerance tolerance_;
  /// EXPECTED's, then ACTUAL's, of those that have them.
  std::vector<Tensor> steps_;
  double most_steps_ = 0.5;
  /// 0 where both sides are rounded to nearest.
  double rms_steps_ = 0;
  bool is_searched_ = false;
  bool is_reversed_ = false;
};

}  // namespace

bool has_coarse_side(const Tensor& expected, const Tensor& actual) {
  const Rounding first = rounding_of(expected);
  const Rounding second = rounding_of(actual);
  return first.steps || second.steps || first.relative != second.relative;
}

Judgement judge_values(const Tensor& expected, const Tensor& actual, const DiffOptions& options,
                       ProgressShare progress) {
  const Tolerance given = options.tolerance();
  const std::int64_t count = expected.element_count();
  Judgement judgement;
  if (!options.allow_rounding) {
    judgement.measurement = measure(expected, actual, given, progress);
    judgement.comparison = summarise(judgement.measurement, count, given);
    return judgement;
  }
  judgement = Allowance(expected, actual, given).measure_all(progress);
  judgement.comparison = summarise(judgement.measurement, count, {given.rtol, given.atol});
  const Comparison& figures = judgement.comparison;
  if (figures.passes && figures.rel_rmse > kMostRoundedRelRmse) {
    return judge_values(expected, actual, {given.rtol, given.atol, given.max_rel_rmse});
  }
  judgement.comparison.passes |= given.max_rel_rmse && passes(judgement.measurement.sums, given);
  return judgement;
}

Tolerance tolerance_for_causes(const Tensor& expected, const Tensor& actual,
                               const DiffOptions& options) {
  return options.allow_rounding && !options.max_rel_rmse && expected.element_count() > 0 &&
                 actual.element_count() > 0
             ? Allowance(expected, actual, options.tolerance()).as_tolerance()
             : options.tolerance();
}

}  // namespace tenspect
