#include "commands/diff/needs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "commands/diff/bulk.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/diff/verdicts.hpp"
#include "layout/scalar_text.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

using JudgedPairs = std::span<const TensorDiff>;

constexpr double kNoSafeTolerance = -1;

bool fails_by_values(const TensorDiff& pair) { return pair.status == DiffStatus::Values; }

void widen_to_pass(const Comparison& figures, Needs& needs) {
  needs.atol.least = std::max(needs.atol.least, figures.min_atol.value_or(0));
  if (!figures.passes && !figures.min_atol) {
    needs.atol.most = kNoSafeTolerance;
  }
  needs.max_rel_rmse.least = std::max(needs.max_rel_rmse.least, figures.rel_rmse);
  if (figures.non_finite_mismatches > 0 || !std::isfinite(figures.rel_rmse)) {
    needs.max_rel_rmse.most = kNoSafeTolerance;
  }
}

/// Whether a pair's failure is more than noise, which no tolerance should excuse.
bool is_fault(const TensorDiff& pair, const BulkScale& bulk) {
  const Comparison& figures = *pair.comparison;
  // Whole numbers are not rounded, so a token's id that is off by one is as wrong as any other.
  if (bulk.is_whole && figures.max_abs == std::trunc(figures.max_abs) &&
      !(pair.cause && std::holds_alternative<Rounded>(*pair.cause))) {
    return true;
  }
  // A difference with a cause is no noise. It is excused only if bfloat16 could not even show it.
  // Nor is one that sits in a few values, as after clipping: Gaussian noise stays below 7 times its
  // rms, and one unit of bfloat16 is 2^-7.
  const bool is_concentrated = figures.max_abs > 12 * figures.rmse && figures.max_rel > 0x1p-6 &&
                               10 * figures.mismatches < pair.compared_elements;
  const bool has_fault =
      pair.cause ? !std::holds_alternative<Rounded>(*pair.cause) : is_concentrated;
  const double small_share = has_fault ? 0x1p-8 : kSmallErrorShare;
  // A few wrong values vanish in a norm, so the largest error must be small too. For noise that
  // is up to 4 times the typical one.
  return figures.max_abs > (has_fault ? 1 : 4) * small_share * bulk.unrelated_error &&
         figures.max_rel * bulk.magnitude > small_share * bulk.unrelated_error;
}

/// Closes the windows to what would excuse a fault in this pair: the one that it has, or zeros or
/// unrelated values in place of its bulk.
void narrow_to_hide_nothing(const TensorDiff& pair, const std::optional<BulkScale>& bulk,
                            double rtol, Needs& needs) {
  const Comparison& figures = *pair.comparison;
  if (!figures.passes && (!bulk || is_fault(pair, *bulk))) {
    needs.atol.most = needs.max_rel_rmse.most = kNoSafeTolerance;
    return;
  }
  if (!bulk) {
    // There is no scale to call an error small by. Beside a fill, a norm lets anything pass.
    if (figures.expected_norm > 0) {
      needs.max_rel_rmse.most = kNoSafeTolerance;
    }
    return;
  }
  double small_error = kSmallErrorShare * bulk->unrelated_error;
  // A quarter of the values that are far smaller than the rest must not be hidden either, unless
  // they are float32's own round-off. In a Gaussian that quartile is half of the median.
  if (bulk->small_magnitude < bulk->magnitude / 8) {
    small_error = std::min(
        small_error, std::max(kSmallErrorShare * bulk->small_magnitude, 0x1p-16 * bulk->magnitude));
  }
  const auto count = static_cast<double>(pair.expected->tensor.element_count());
  const double rms =
      std::max(figures.expected_norm / std::sqrt(count * bulk->share), bulk->magnitude);
  needs.atol.most = std::min(needs.atol.most, small_error - rtol * bulk->magnitude);
  needs.max_rel_rmse.most = std::min(needs.max_rel_rmse.most, small_error / rms);
}

bool has_open_window(const Needs& needs) {
  return needs.atol.choice() || needs.max_rel_rmse.choice();
}

void narrow_by_samples(JudgedPairs pairs, double rtol, Needs& needs) {
  // Quartiles need only 8 runs of 32 values. Batches let a hopeless search stop early.
  constexpr std::int64_t kRunElements = 32;
  constexpr std::size_t kBatch = 64;
  for (; !pairs.empty() && has_open_window(needs);
       pairs = pairs.subspan(std::min(kBatch, pairs.size()))) {
    std::vector<std::optional<BulkScale>> bulks(std::min(kBatch, pairs.size()));
    parallel_for(std::ssize(bulks), [&](std::int64_t i) {
      bulks[i] = bulk_scale(sample_of(pairs[i].expected->tensor, kRunElements).values);
    });
    for (std::size_t i = 0; i < bulks.size(); ++i) {
      narrow_to_hide_nothing(pairs[i], bulks[i], rtol, needs);
    }
  }
}

/// Reads again the pairs that fail by their values, as far as the first that still fails.
bool rounding_explains_all(JudgedPairs pairs, DiffOptions options) {
  options.allow_rounding = true;
  const auto could_be_rounded = [](const TensorDiff& pair) {
    return !fails_by_values(pair) || !pair.cause || std::holds_alternative<Rounded>(*pair.cause);
  };
  const auto is_rounded = [&](const TensorDiff& pair) {
    return !fails_by_values(pair) ||
           (has_coarse_side(pair.expected->tensor, pair.actual->tensor) &&
            judge_values(pair.expected->tensor, pair.actual->tensor, options).comparison.passes);
  };
  return std::ranges::all_of(pairs, could_be_rounded) && std::ranges::all_of(pairs, is_rounded);
}

}  // namespace

std::optional<double> ToleranceWindow::choice() const {
  const double typed = rounded_up(least);
  return typed <= most ? std::optional(typed) : std::nullopt;
}

Needs needs_of(JudgedPairs pairs, const DiffOptions& options, PairsGiven given) {
  if (options.allow_rounding || !options.expect_changed.empty()) {
    // What rounding does not explain is a fault, and a tolerance would also change what is frozen.
    return {.is_hopeless = !std::ranges::all_of(pairs, &TensorDiff::passes)};
  }
  Needs needs;
  for (const TensorDiff& pair : pairs) {
    needs.is_hopeless |= pair.status < DiffStatus::Values;
    needs.ignore_dtype |= !options.ignore_dtype && dtypes_differ(pair);
    needs.has_failing_values |= fails_by_values(pair);
    if (pair.comparison) {
      widen_to_pass(*pair.comparison, needs);
    }
  }
  if (options.max_rel_rmse) {
    needs.atol.most = kNoSafeTolerance;
  }
  const bool is_partial = given == PairsGiven::Some;
  if (needs.is_hopeless || options.structure || (!needs.has_failing_values && !is_partial)) {
    return needs;
  }
  narrow_by_samples(pairs, options.rtol, needs);
  needs.rounding_explains = (is_partial || options.map || !has_open_window(needs)) &&
                            rounding_explains_all(pairs, options);
  return needs;
}

std::optional<DiffAdvice> advice_for(const Needs& needs, const DiffOptions& options) {
  if (needs.is_hopeless || needs.covered.coverage() < options.min_coverage.value_or(0)) {
    return std::nullopt;
  }
  DiffAdvice advice{.rename = needs.rename, .ignore_dtype = needs.ignore_dtype};
  if (!needs.has_failing_values) {
    return advice.settings().empty() ? std::nullopt : std::optional(advice);
  }
  // A map is of a conversion, for which rounding is the natural allowance.
  if (needs.rounding_explains && (options.map || !has_open_window(needs))) {
    return DiffAdvice{.rename = needs.rename, .allow_rounding = true};
  }
  if (const std::optional<double> atol = needs.atol.choice()) {
    advice.tolerance = {options.rtol, *atol, std::nullopt};
  } else if (const std::optional<double> rel_rmse = needs.max_rel_rmse.choice()) {
    advice.tolerance = {options.rtol, options.atol, rel_rmse};
  }
  return advice.tolerance ? std::optional(advice) : std::nullopt;
}

double rounded_up(double tolerance) {
  const auto in_four_digits = [](double value) {
    return to_double(parse_scalar(fmt::format("{:.4g}", value)));
  };
  if (tolerance > 1.79e308 || tolerance < 1e-300) {
    return tolerance;  // The steps below would overflow, or get nowhere.
  }
  double value = tolerance;
  while (in_four_digits(value) < tolerance) {
    value *= 1 + 2e-5;  // Less than the smallest step of the fourth digit.
  }
  return in_four_digits(value);
}

}  // namespace tenspect
