#include "commands/diff/divergence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/names.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/precision.hpp"
#include "commands/diff/run_order.hpp"
#include "commands/diff/sample.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

constexpr double kUnboundedError = std::numeric_limits<double>::infinity();

// Roundings add in quadrature, so one more step raises the error of a run by little. It rises
// faster only where a step cancels terms, as a softmax or the projection after it does. The clean
// runs in docs/porting.md rose above their largest error so far by at most 2.4 times in mean
// absolute error, and 4.7 times in root mean square, which a few huge activations decide.
constexpr double kMeanErrorJump = 3;
constexpr double kRmsErrorJump = 10;

/// Errors relative to the size of the expected values.
struct RelativeErrors {
  /// It weighs all values alike, so it sees a bug beside a transformer's huge activations.
  double mean = 0;
  /// It sees a bug in one row of many.
  double rms = 0;
};

struct ErrorSums {
  double error = 0;
  double size = 0;
  double squared_error = 0;
  double squared_size = 0;
};

ErrorSums error_sums_of(const std::vector<double>& expected, const std::vector<double>& actual) {
  ErrorSums sums;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    // Each dtype has its own fill for a mask, which would also outweigh every other value.
    const bool is_masked = is_fill_like(expected[i]) && is_fill_like(actual[i]);
    const bool is_same =
        expected[i] == actual[i] || (std::isnan(expected[i]) && std::isnan(actual[i]));
    if (is_masked || (is_same && !std::isfinite(expected[i]))) {
      continue;
    }
    const double error = std::abs(actual[i] - expected[i]);
    sums.error += error;
    sums.size += std::abs(expected[i]);
    sums.squared_error += error * error;
    sums.squared_size += expected[i] * expected[i];
  }
  return sums;
}

RelativeErrors relative_errors_of(const Tensor& expected, const Tensor& actual) {
  const Pass pass = plan_pass(expected, actual);
  ErrorSums total;
  map_then_fold(
      pass.tiling.size(),
      [&](std::int64_t tile) {
        const Box box = pass.tiling[tile];
        return error_sums_of(reals_in(expected, box), reals_in(actual, box));
      },
      [&](const ErrorSums& sums) {
        total.error += sums.error;
        total.size += sums.size;
        total.squared_error += sums.squared_error;
        total.squared_size += sums.squared_size;
      },
      pass.max_workers);
  if (!std::isfinite(total.error)) {
    return {kUnboundedError, kUnboundedError};
  }
  if (total.error == 0 || total.size == 0) {
    return total.error == 0 ? RelativeErrors{} : RelativeErrors{1, 1};
  }
  const double rms = std::sqrt(total.squared_error / total.squared_size);
  const double mean = total.error / total.size;
  // The squares of float64 values may leave its range.
  return {mean, std::isfinite(rms) ? rms : mean};
}

/// The error that arithmetic with this last place leaves in a run of which `pair_count` outputs
/// were kept, before any of them shows it.
double least_drift(double last_place, std::size_t pair_count) {
  constexpr double kFloat32LastPlace = std::numeric_limits<float>::epsilon();
  if (last_place <= 2 * kFloat32LastPlace) {
    // Sums are rounded too. Adding K terms in turn leaves 0.15 * sqrt(K) last places, which is 19
    // for a wide layer of 16,384, and 32 after the three such sums of a block.
    return 32 * std::min(last_place, kFloat32LastPlace);
  }
  // Narrow floats are summed in float32, so only results are rounded, each by 0.2 last places. A
  // block with its weights has about 25 of them in a row, and a small model 8 blocks.
  const double roundings = std::max(25.0, 200 / static_cast<double>(pair_count));
  return 0.2 * std::sqrt(roundings) * last_place;
}

/// Of the coarser side, whose values may have been widened for the dump.
double last_place_in(const Tensor& expected, const Tensor& actual) {
  const PairSample sample = sample_of_pair(expected, actual).finite();
  return std::max(precision_of(expected, actual, sample).relative(),
                  precision_of(actual, expected, {sample.actual, sample.expected}).relative());
}

/// Follows a run, pair by pair.
class DriftTracker {
 public:
  DriftTracker(std::size_t pair_count, const DiffOptions& options)
      : pair_count_(pair_count), allows_rounding_(options.allow_rounding) {}

  std::optional<Drift> next(const TensorDiff& pair) {
    if (!pair.expected || !pair.actual || pair.is_number) {
      return std::nullopt;
    }
    const Tensor& expected = pair.expected->tensor;
    const Tensor& actual = pair.actual->tensor;
    if (expected.element_count() != actual.element_count()) {
      return Drift{kUnboundedError, 0, true};
    }
    if (!pair.comparison) {
      return std::nullopt;
    }
    const RelativeErrors errors =
        pair.comparison->is_equal ? RelativeErrors{} : relative_errors_of(expected, actual);
    if (is_discrete(expected) && is_discrete(actual)) {
      // Ids and masks are never rounded, but after some drift an argmax may pick a near tie.
      return Drift{errors.mean, 0, errors.mean > 0 && largest_.mean == 0};
    }
    if (errors.mean > 0) {
      last_place_ = std::max(last_place_, last_place_in(expected, actual));
    }
    // The first output has nothing to jump from, and a dump in float32 does not say how it was
    // computed. So it may be as far off as bfloat16 arithmetic would leave it.
    const double coarsest =
        std::exchange(has_begun_, true) ? 0 : last_place_of(DType::BFloat16).relative;
    const double least = least_drift(std::max(last_place_, coarsest), pair_count_);
    Drift drift{errors.mean, kMeanErrorJump * std::max(largest_.mean, least)};
    drift.jumps =
        (errors.mean > drift.limit || errors.rms > kRmsErrorJump * std::max(largest_.rms, least)) &&
        !(allows_rounding_ && pair.comparison->passes);
    largest_ = {std::max(largest_.mean, errors.mean), std::max(largest_.rms, errors.rms)};
    return drift;
  }

 private:
  std::size_t pair_count_;
  bool allows_rounding_;
  bool has_begun_ = false;
  /// The coarsest so far: a float32 output keeps the errors of the narrow steps before it.
  double last_place_ = 0;
  RelativeErrors largest_;
};

/// What has no figure, or a new NaN, is worse than any error.
double badness_of(const TensorDiff& pair) {
  if (!pair.comparison) {
    return pair.passes ? 0 : kUnboundedError;
  }
  if (pair.comparison->non_finite_mismatches > 0) {
    return kUnboundedError;
  }
  return pair.comparison->rel_rmse;
}

}  // namespace

void tabulate(const TensorFile& expected, DiffResult& result) {
  std::vector<TensorDiff>& pairs = result.tensors;
  RunSummary& run = result.run.emplace();
  run.order = result.options.order.empty() ? sort_as_run(pairs, expected) : RunOrder::Given;
  const auto pair_count = std::ranges::count_if(
      pairs, [](const TensorDiff& pair) { return pair.comparison.has_value(); });
  DriftTracker tracker(static_cast<std::size_t>(pair_count), result.options);
  for (TensorDiff& pair : pairs) {
    pair.drift = tracker.next(pair);
    if (pair.drift && !run.first_divergence) {
      if (pair.drift->jumps) {
        run.first_divergence = pair.name;
      } else {
        run.largest_drift = std::max(run.largest_drift, pair.drift->rel_mae);
      }
    }
  }
  if (result.options.sort == DiffSort::Name) {
    std::ranges::stable_sort(pairs, natural_less, &TensorDiff::name);
  } else if (result.options.sort == DiffSort::Position) {
    sort_as_saved(pairs, expected.tensors);
  } else if (result.options.sort == DiffSort::Error) {
    sort_pairs_by(pairs, [](const TensorDiff& pair) { return -badness_of(pair); });
  }
}

}  // namespace tenspect
