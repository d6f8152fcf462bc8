#include "commands/diff/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "commands/diff/pairing.hpp"
#include "commands/diff/verdicts.hpp"

namespace tenspect {
namespace {

/// The diff as it would be with one more rename.
struct RenamedDiff {
  std::vector<TensorDiff> pairs;
  std::int64_t paired = 0;
  std::int64_t unreadable = 0;
};

/// Empty if the rule is refused, or if half of the pairs that it makes disagree in shape.
std::optional<RenamedDiff> try_rename(const DiffOperand& expected, const DiffOperand& actual,
                                      const std::string& rule, const DiffResult& result,
                                      const DiffShare& share) {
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
  // The pairs that the rule leaves alone are not read again.
  std::vector<TensorDiff> kept;
  std::int64_t misshapen = 0;
  for (TensorDiff& pair : pairing.pairs) {
    const bool is_paired = pair.expected && pair.actual;
    if (share.is_elsewhere(pair)) {
      continue;
    }
    const auto found = judged.find(pair.name);
    if (is_paired && found != judged.end() && found->second->actual->id == pair.actual->id &&
        found->second->is_number == pair.is_number) {
      kept.push_back(*found->second);
      continue;
    }
    trial.paired += is_paired ? 1 : 0;
    misshapen += structural_status(pair) == DiffStatus::ShapeDiffers ? 1 : 0;
    trial.pairs.push_back(std::move(pair));
  }
  if (2 * misshapen >= trial.paired) {
    return std::nullopt;
  }
  trial.unreadable = std::ssize(judge_pairs(trial.pairs, options));
  std::ranges::move(kept, std::back_inserter(trial.pairs));
  return trial;
}

/// `renamed` names ACTUAL's tensors as its file does, and a cause as the report does.
void mark_renamed(std::span<const TensorDiff> renamed, std::span<TensorDiff> tensors) {
  std::unordered_map<std::string_view, std::string_view> partners;
  for (const TensorDiff& pair : renamed) {
    if (pair.comparison && pair.comparison->passes && !pair.is_number) {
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
            const std::optional<std::string>& prefix_rule, DiffShare& share, DiffResult& result) {
  const std::optional<RenamedDiff> trial =
      prefix_rule ? try_rename(expected, actual, *prefix_rule, result, share) : std::nullopt;
  const std::vector<TensorDiff>& pairs = trial ? trial->pairs : result.tensors;
  const bool is_all_read =
      result.errors.empty() && (!trial || trial->unreadable == 0) && !unread_error(result);
  Needs& needs = share.tally.needs;
  needs = is_all_read ? needs_of(pairs, result.options,
                                 share.is_whole() ? PairsGiven::All : PairsGiven::Some)
                      : Needs{.is_hopeless = true};
  needs.covered = share.tally.expected;
  if (trial) {
    mark_renamed(pairs, result.tensors);
    needs.rename = prefix_rule;
    needs.covered.compared_elements = compared_elements(pairs);
  }
  result.advice = advice_for(needs, result.options);
  if (trial && !result.advice) {
    const std::int64_t failing = std::ranges::count(pairs, false, &TensorDiff::passes);
    result.failed_rename = {*prefix_rule, trial->paired, failing + trial->unreadable};
  }
}

}  // namespace tenspect
