#include "commands/diff/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "commands/diff/block_fit.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/sample.hpp"
#include "kernels/step_errors.hpp"
#include "runtime/parallel.hpp"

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
  [[nodiscard]] Judgement measure_all(ProgressShare progress, const BoxPairVisitor& visit) const {
    if (steps_.empty()) {
      return {measure(*expected_, *actual_, tolerance_, progress, visit)};
    }
    std::mutex mutex;
    StepErrors errors;
    // Under this tolerance only a NaN or an infinity is a mismatch.
    Measurement measurement =
        measure(*expected_, *actual_, {0, std::numeric_limits<float>::max()}, progress,
                [&](const Box& box, const LoadedBox& expected, const LoadedBox& actual) {
                  if (visit) {
                    visit(box, expected, actual);
                  }
                  const Scratch steps(actual.size() * sizeof(float));
                  read_steps(box, steps.as<float>());
                  const StepErrors part = step_errors(runs_of(expected, actual),
                                                      steps.as<float>().data(), query(most_steps_));
                  const std::lock_guard lock(mutex);
                  errors.add(part);
                });
    measurement.sums.max_excess = measurement.sums.max_abs;
    // Errors within half a step are rounding, whichever way they lean.
    const std::optional<Affine> gain =
        errors.beyond_half > 0 ? wrong_gain(measurement.sums) : std::nullopt;
    const auto [limit_steps, count] =
        gain ? BrokenLimit{0.5, errors.beyond_half} : broken_limit(errors);
    if (count > 0) {
      measurement.sums.mismatches += count;
      keep_first(measurement.first_mismatches, first_beyond(limit_steps));
    } else if (most_steps_ > 0.5) {
      const QuantisedSide side = steps_.size() > 1 ? QuantisedSide::Both
                                 : is_reversed_    ? QuantisedSide::Expected
                                                   : QuantisedSide::Actual;
      UnrelatedBlocks blocks = find_unrelated_blocks(*expected_, *actual_, side, measurement.sums,
                                                     {tolerance_.rtol, tolerance_.atol});
      measurement.sums.mismatches += blocks.value_count;
      keep_first(measurement.first_mismatches, std::move(blocks.first));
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

  void read_steps(const Box& box, std::span<float> out) const {
    read_box(steps_.front(), box, std::as_writable_bytes(out).data());
    if (steps_.size() > 1) {
      const Scratch more(out.size_bytes());
      read_box(steps_.back(), box, more.data());
      std::transform(out.begin(), out.end(), more.as<float>().begin(), out.begin(), std::plus());
    }
  }

  /// By what ACTUAL is larger or smaller throughout, if a quantiser does not leave it so. A gain of
  /// 5% adds only a seventh to the rms error of four bits, but unlike noise it follows the values.
  [[nodiscard]] std::optional<Affine> wrong_gain(const DifferenceSums& sums) const {
    // The change is from the finer side to the quantised one.
    const Wide squares = is_reversed_ ? sums.squared_actual : sums.squared_expected;
    if (squares == 0) {
      return std::nullopt;
    }
    const Wide change = sums.dot_product / squares - 1;
    const Wide noise = std::max(sums.squared_error / squares - change * change, Wide{0});
    // Scales that make the squared error least shrink values by the noise's share of their
    // variance, and the clipping of Q4_0 shrinks uniform ones by 1.9 times that. Some IQ types then
    // stretch.
    const Wide bias = (change < 0 || steps_.size() > 1 ? 3 : 1.5L) * noise;
    const auto count = static_cast<Wide>(expected_->element_count() - sums.non_finite_pairs);
    const Wide excess =
        std::abs(change) - tolerance_.rtol - tolerance_.atol * std::sqrt(count / squares);
    if (excess <= bias) {
      return std::nullopt;
    }
    const FinerSums finer = finer_sums();
    const Wide variance_share = 1 - finer.values * finer.values / count / squares;
    // Noise passes 5 standard errors once in two million tensors.
    const Wide chance = 5 * std::sqrt(finer.squared_products) / squares;
    if (variance_share <= 0 || excess <= bias / variance_share + chance) {
      return std::nullopt;
    }
    const Wide error = noise + chance / 2;
    return Affine{.scale = roundest_near(is_reversed_ ? 1 / (1 + change) : 1 + change, error),
                  .scale_error = static_cast<double>(error)};
  }

  struct FinerSums {
    Wide values = 0;
    /// Of each value and its error: the variance of their sum, large where a few values decide it.
    Wide squared_products = 0;
  };

  /// Of the side that is not quantised. Takes a pass.
  [[nodiscard]] FinerSums finer_sums() const {
    const Pass pass = plan_pass(*expected_, *actual_);
    FinerSums total;
    map_then_fold(
        pass.tiling.size(),
        [&](std::int64_t tile) {
          const Box box = pass.tiling[tile];
          const std::vector<double> finer = reals_in(is_reversed_ ? *actual_ : *expected_, box);
          const std::vector<double> coarser = reals_in(is_reversed_ ? *expected_ : *actual_, box);
          FinerSums sums;
          for (std::size_t i = 0; i < finer.size(); ++i) {
            if (const Wide product = Wide{finer[i]} * (coarser[i] - finer[i]);
                std::isfinite(product)) {
              sums.values += finer[i];
              sums.squared_products += product * product;
            }
          }
          return sums;
        },
        [&](const FinerSums& sums) {
          total.values += sums.values;
          total.squared_products += sums.squared_products;
        },
        pass.max_workers);
    return total;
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
      read_steps(box, steps.as<float>());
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
                       ProgressShare progress, const BoxPairVisitor& visit) {
  const Tolerance given = options.tolerance();
  const std::int64_t count = expected.element_count();
  Judgement judgement;
  if (!options.allow_rounding) {
    judgement.measurement = measure(expected, actual, given, progress, visit);
    judgement.comparison = summarise(judgement.measurement, count, given);
    return judgement;
  }
  judgement = Allowance(expected, actual, given).measure_all(progress, visit);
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
