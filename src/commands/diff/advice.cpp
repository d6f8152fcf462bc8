#include "commands/diff/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/pairing.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/diff/verdicts.hpp"
#include "layout/scalar_text.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

using JudgedPairs = std::span<const TensorDiff* const>;

bool fails_by_values(const TensorDiff* pair) { return pair->status == DiffStatus::Values; }

/// The narrowest tolerances that the failing values pass, the stricter kind first.
std::vector<Tolerance> candidate_tolerances(JudgedPairs pairs, const Tolerance& given) {
  double atol = 0;
  double rel_rmse = 0;
  for (const TensorDiff* pair : pairs) {
    if (pair->comparison) {
      atol = std::max(atol, pair->comparison->min_atol.value_or(0));
      rel_rmse = std::max(rel_rmse, pair->comparison->rel_rmse);
    }
  }
  std::vector<Tolerance> candidates;
  if (!given.max_rel_rmse) {
    candidates.push_back({given.rtol, rounded_up(atol), std::nullopt});
  }
  if (std::isfinite(rel_rmse)) {
    candidates.push_back({given.rtol, given.atol, rounded_up(rel_rmse)});
  }
  return candidates;
}

/// Whether `tolerance` would excuse a fault in this pair: the one that it has, or zeros or
/// unrelated values in place of its bulk.
bool hides_a_fault(const Tolerance& tolerance, const TensorDiff& pair,
                   const std::optional<BulkScale>& bulk) {
  const Comparison& figures = *pair.comparison;
  if (!bulk) {
    // There is no scale to call an error small by. Beside a fill, a norm lets anything pass.
    return !figures.passes || (tolerance.max_rel_rmse && figures.expected_norm > 0);
  }
  const auto count = static_cast<double>(pair.expected->tensor.element_count());
  const double allowed_error =
      tolerance.max_rel_rmse
          ? *tolerance.max_rel_rmse *
                std::max(figures.expected_norm / std::sqrt(count * bulk->share), bulk->magnitude)
          : tolerance.atol + tolerance.rtol * bulk->magnitude;
  if (allowed_error > kSmallErrorShare * bulk->unrelated_error) {
    return true;
  }
  // The same holds for a quarter of the values that are far smaller than the rest, unless they are
  // float32's own round-off. In a Gaussian that quartile is half of the median.
  if (bulk->small_magnitude < bulk->magnitude / 8 &&
      allowed_error >
          std::max(kSmallErrorShare * bulk->small_magnitude, 0x1p-16 * bulk->magnitude)) {
    return true;
  }
  if (figures.passes) {
    return false;
  }
  // Whole numbers are not rounded, so a token's id that is off by one is as wrong as any other.
  if (bulk->is_whole && figures.max_abs == std::trunc(figures.max_abs) &&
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
  return figures.max_abs > (has_fault ? 1 : 4) * small_share * bulk->unrelated_error &&
         figures.max_rel * bulk->magnitude > small_share * bulk->unrelated_error;
}

/// The first candidate with which every pair passes, and that hides nothing in any of them.
std::optional<Tolerance> safe_tolerance(JudgedPairs pairs, DiffOptions options) {
  std::vector<Tolerance> candidates = candidate_tolerances(pairs, options.tolerance());
  std::erase_if(candidates, [&](const Tolerance& tolerance) {
    options.atol = tolerance.atol;
    options.max_rel_rmse = tolerance.max_rel_rmse;
    return !std::all_of(pairs.begin(), pairs.end(),
                        [&](const TensorDiff* pair) { return would_pass(*pair, options); });
  });
  // Quartiles need only 8 runs of 32 values. Batches let a hopeless search stop early.
  constexpr std::int64_t kRunElements = 32;
  constexpr std::size_t kBatch = 64;
  for (; !pairs.empty() && !candidates.empty();
       pairs = pairs.subspan(std::min(kBatch, pairs.size()))) {
    std::vector<std::optional<BulkScale>> bulks(std::min(kBatch, pairs.size()));
    parallel_for(std::ssize(bulks), [&](std::int64_t i) {
      bulks[i] = bulk_scale(sample_of(pairs[i]->expected->tensor, kRunElements).values);
    });
    for (std::size_t i = 0; i < bulks.size(); ++i) {
      std::erase_if(candidates, [&](const Tolerance& tolerance) {
        return hides_a_fault(tolerance, *pairs[i], bulks[i]);
      });
    }
  }
  return candidates.empty() ? std::nullopt : std::optional(candidates.front());
}

/// Reads again the pairs that fail by their values, as far as the first that still fails.
bool rounding_explains_all(JudgedPairs pairs, DiffOptions options) {
  options.allow_rounding = true;
  const auto could_be_rounded = [](const TensorDiff* pair) {
    return pair->status > DiffStatus::Values ||
           (fails_by_values(pair) &&
            (!pair->cause || std::holds_alternative<Rounded>(*pair->cause)) &&
            has_coarse_side(pair->expected->tensor, pair->actual->tensor));
  };
  return std::all_of(pairs.begin(), pairs.end(), could_be_rounded) &&
         std::all_of(pairs.begin(), pairs.end(), [&](const TensorDiff* pair) {
           return !fails_by_values(pair) ||
                  judge_values(pair->expected->tensor, pair->actual->tensor, options)
                      .comparison.passes;
         });
}

/// What `pairs` need in order to pass, which may be nothing; empty if no safe options do.
std::optional<DiffAdvice> options_to_pass(JudgedPairs pairs, DiffOptions options) {
  DiffAdvice advice;
  if (options.allow_rounding || !options.expect_changed.empty()) {
    // What rounding does not explain is a fault, and a tolerance would also change what is frozen.
    return std::all_of(pairs.begin(), pairs.end(),
                       [](const TensorDiff* pair) { return pair->passes; })
               ? std::optional(advice)
               : std::nullopt;
  }
  // A map is of a conversion, for which rounding is the natural allowance.
  if (options.map && std::any_of(pairs.begin(), pairs.end(), fails_by_values) &&
      rounding_explains_all(pairs, options)) {
    return DiffAdvice{.allow_rounding = true};
  }
  advice.ignore_dtype = !options.ignore_dtype &&
                        std::any_of(pairs.begin(), pairs.end(),
                                    [](const TensorDiff* pair) { return dtypes_differ(*pair); });
  options.ignore_dtype |= advice.ignore_dtype;
  if (std::any_of(pairs.begin(), pairs.end(), fails_by_values)) {
    advice.tolerance = safe_tolerance(pairs, options);
    if (advice.tolerance) {
      return advice;
    }
    return !options.map && rounding_explains_all(pairs, options)
               ? std::optional(DiffAdvice{.allow_rounding = true})
               : std::nullopt;
  }
  return std::all_of(pairs.begin(), pairs.end(),
                     [&](const TensorDiff* pair) { return would_pass(*pair, options); })
             ? std::optional(advice)
             : std::nullopt;
}

/// The diff as it would be with one more rename.
struct RenamedDiff {
  /// The pairs that the rule leaves alone, which are not read again.
  std::vector<const TensorDiff*> kept;
  std::vector<TensorDiff> changed;
  std::int64_t paired = 0;
  std::int64_t unreadable = 0;
};

/// Empty if the rule is refused, or if half of the pairs that it makes disagree in shape.
std::optional<RenamedDiff> try_rename(const DiffOperand& expected, const DiffOperand& actual,
                                      const std::string& rule, const DiffResult& result) {
  DiffOptions options = result.options;
  options.rename.push_back(rule);
  Pairing pairing;
  try {
    pairing = pair_tensors(expected, actual, options);
  } catch (const Error&) {  // Names would collide.
    return std::nullopt;
  }
  std::unordered_map<std::string_view, const TensorDiff*> judged;
  for (const TensorDiff& pair : result.tensors) {
    if (pair.expected && pair.actual) {
      judged.emplace(pair.name, &pair);
    }
  }
  RenamedDiff trial;
  std::int64_t misshapen = 0;
  for (TensorDiff& pair : pairing.pairs) {
    const bool is_paired = pair.expected && pair.actual;
    const auto found = judged.find(pair.name);
    if (is_paired && found != judged.end() && found->second->actual->id == pair.actual->id &&
        found->second->is_number == pair.is_number) {
      trial.kept.push_back(found->second);
      continue;
    }
    trial.paired += is_paired ? 1 : 0;
    misshapen += structural_status(pair) == DiffStatus::ShapeDiffers ? 1 : 0;
    trial.changed.push_back(std::move(pair));
  }
  if (2 * misshapen >= trial.paired) {
    return std::nullopt;
  }
  trial.unreadable = std::ssize(judge_pairs(trial.changed, options));
  return trial;
}

/// `changed` names ACTUAL's tensors as its file does, and a cause as the report does.
void mark_renamed(std::span<const TensorDiff> changed, std::span<TensorDiff> tensors) {
  std::unordered_map<std::string_view, std::string_view> partners;
  for (const TensorDiff& pair : changed) {
    if (pair.comparison && pair.comparison->passes) {
      partners.emplace(pair.name, pair.actual->id);
    }
  }
  std::unordered_map<std::string_view, std::string_view> extra_names;
  for (const TensorDiff& tensor : tensors) {
    if (tensor.status == DiffStatus::Extra) {
      extra_names.emplace(tensor.actual->id, tensor.name);
    }
  }
  for (TensorDiff& tensor : tensors) {
    const auto partner = partners.find(tensor.name);
    if (tensor.status == DiffStatus::Missing && partner != partners.end() &&
        extra_names.contains(partner->second)) {
      tensor.cause = Renamed{std::string(extra_names.at(partner->second))};
    }
  }
}

}  // namespace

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

std::vector<Setting> DiffAdvice::settings() const {
  std::vector<Setting> all;
  if (rename) {
    all.push_back({"rename", *rename});
  }
  if (tolerance && tolerance->max_rel_rmse) {
    all.push_back({"max_rel_rmse", fmt::format("{}", *tolerance->max_rel_rmse)});
  } else if (tolerance) {
    all.push_back({"atol", fmt::format("{}", tolerance->atol)});
    if (tolerance->rtol > 0) {
      all.push_back({"rtol", fmt::format("{}", tolerance->rtol)});
    }
  }
  if (ignore_dtype) {
    all.push_back({"ignore_dtype", ""});
  }
  if (allow_rounding) {
    all.push_back({"allow_rounding", ""});
  }
  for (const std::string& glob : exclude) {
    all.push_back({"exclude", glob});
  }
  return all;
}

void advise(const DiffOperand& expected, const DiffOperand& actual,
            const std::optional<std::string>& prefix_rule, DiffResult& result) {
  const std::optional<RenamedDiff> trial =
      prefix_rule ? try_rename(expected, actual, *prefix_rule, result) : std::nullopt;
  std::vector<const TensorDiff*> pairs = trial ? trial->kept : std::vector<const TensorDiff*>{};
  for (const TensorDiff& pair : trial ? trial->changed : result.tensors) {
    pairs.push_back(&pair);
  }
  const bool is_all_read =
      result.errors.empty() && (!trial || trial->unreadable == 0) && !unread_error(result);
  Wide compared = 0;
  for (const TensorDiff* pair : pairs) {
    compared += pair->is_number ? 0 : static_cast<Wide>(pair->compared_elements);
  }
  const bool is_covered = !result.lacks_coverage() || (trial && share_of(compared, expected.file) >=
                                                                    *result.options.min_coverage);
  std::optional<DiffAdvice> advice =
      is_all_read && is_covered ? options_to_pass(pairs, result.options) : std::nullopt;
  if (trial) {
    mark_renamed(trial->changed, result.tensors);
    if (advice) {
      advice->rename = prefix_rule;
    } else {
      const std::int64_t failing = std::count_if(
          pairs.begin(), pairs.end(), [](const TensorDiff* pair) { return !pair->passes; });
      result.failed_rename = {*prefix_rule, trial->paired, failing + trial->unreadable};
    }
  }
  if (advice && !advice->settings().empty()) {
    result.advice = std::move(advice);
  }
}

}  // namespace tenspect
