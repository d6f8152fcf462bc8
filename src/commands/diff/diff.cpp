#include "tenspect/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/operand.hpp"
#include "commands/diff/advice.hpp"
#include "commands/diff/divergence.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/mapped_diff.hpp"
#include "commands/diff/match_verdict.hpp"
#include "commands/diff/modules.hpp"
#include "commands/diff/optimiser_state.hpp"
#include "commands/diff/pairing.hpp"
#include "commands/diff/unlike_copies.hpp"
#include "commands/diff/verdicts.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {
namespace {

Wide elements_in(const TensorFile& file) {
  Wide total = 0;
  for (const NamedTensors::Entry& entry : file.tensors) {
    total += static_cast<Wide>(entry.tensor.element_count());
  }
  return total;
}

/// Two rules may give one tensor.
Wide compared_in_actual(const std::vector<TensorDiff>& pairs) {
  std::unordered_set<std::string_view> seen;
  Wide count = 0;
  for (const TensorDiff& pair : pairs) {
    if (!pair.is_number && pair.compared_elements > 0 && seen.insert(pair.actual->id).second) {
      count += static_cast<Wide>(pair.compared_elements);
    }
  }
  return count;
}

using GivenOption = std::pair<bool, const char*>;

void refuse_beside(const char* option, std::initializer_list<GivenOption> others,
                   std::string_view reason) {
  for (const auto& [is_given, name] : others) {
    if (is_given) {
      fail(ErrorKind::BadUsage, Hint{"drop {} or {}", {{name, ""}, {option, ""}}}, "{}", reason);
    }
  }
}

/// Throws `Error` if they contradict each other.
DiffOptions with_implied(DiffOptions options) {
  require_valid(options.tolerance());
  if (const double share = options.min_coverage.value_or(0); !(share >= 0 && share <= 1)) {
    fail(ErrorKind::BadUsage, "the least coverage is {}, but a share is from 0 to 1", share);
  }
  if (options.depth.value_or(1) < 1) {
    fail(ErrorKind::BadUsage, "the depth is {}, but a name has at least 1 part", *options.depth);
  }
  const GivenOption mask{options.mask.has_value(), "mask"};
  const GivenOption expect_changed{!options.expect_changed.empty(), "expect_changed"};
  if (options.structure) {
    refuse_beside("structure", {mask, expect_changed, {options.depth.has_value(), "depth"}},
                  "comparing the structure reads no values");
  }
  if (!options.match) {
    return options;
  }
  refuse_beside("match",
                {{options.map.has_value(), "map"},
                 {options.structure, "structure"},
                 {options.common, "common"},
                 {!options.rename.empty(), "rename"}},
                "matching finds every tensor's partner by its values");
  refuse_beside("match", {mask, expect_changed, {options.slice.has_value(), "slice"}},
                "matching pairs tensors that hold the same values throughout, and a map those that "
                "do not");
  options.ignore_dtype = true;
  options.allow_rounding |= options.rtol == 0 && options.atol == 0 && !options.max_rel_rmse;
  return options;
}

std::vector<Skipped> skipped_in_both(const TensorFile& expected, const TensorFile& actual,
                                     const DiffOptions& options) {
  const Selection selection{options.only, options.exclude};
  std::vector<Skipped> skipped = selection.skipped_in(expected);
  std::vector<Skipped> in_actual = selection.skipped_in(actual);
  if (!options.structure) {
    mark_unlike_copies(skipped, in_actual);
  }
  skipped.insert(skipped.end(), in_actual.begin(), in_actual.end());
  return skipped;
}

/// A diff whose pairs all pass has still earned nothing if it compared nothing.
void require_something_compared(const DiffResult& result, const Pairing& pairing,
                                const TensorFile& expected, const TensorFile& actual) {
  const bool has_numbers = result.numbers_compared > 0 && pairing.left_out == 0 &&
                           !result.options.slice && !result.options.mask;
  const bool has_elements = std::min(result.coverage.expected, result.coverage.actual) > 0;
  if (has_numbers || (has_elements && std::ssize(result.tensors) > result.numbers_compared)) {
    return;
  }
  std::string message = "there is no tensor to compare";
  if (!expected.path.empty() && !actual.path.empty()) {
    message += fmt::format(" in {} and {}", expected.path, actual.path);
  }
  if (std::ssize(result.tensors) > result.numbers_compared) {
    message += ", but for empty ones";
  } else if (pairing.left_out > 0) {
    message += ": they have no name in common";
  } else if (!result.options.only.empty() || !result.options.exclude.empty()) {
    message += " among those selected";
  }
  if (!result.skipped.empty()) {
    message += fmt::format("; {} was skipped: {}", result.skipped.front().path,
                           result.skipped.front().reason);
  }
  Hint hint;
  // With no values to share out, the first part has every pair, so its advice is the whole run's.
  if (result.advice) {
    hint.settings = result.advice->settings();
    hint.pattern =
        "they would pass with " + joined(std::vector<std::string>(hint.settings.size(), "{}"), " ");
  }
  throw_error(ErrorKind::NotFound, std::move(message), std::move(hint));
}

}  // namespace

DiffOperand::DiffOperand(Tensor tensor) : pairs_with_any_name(true) {
  file.tensors.register_tensor(std::string(kLoneTensorName), std::move(tensor));
  file.naming = Naming::FromStem;
}

DiffOperand::DiffOperand(NamedTensors tensors) { file.tensors = std::move(tensors); }

DiffOperand::DiffOperand(TensorFile opened)
    : file(std::move(opened)), pairs_with_any_name(file.naming == Naming::FromStem) {}

DiffOperand::DiffOperand(const std::string& operand, OpenOptions options)
    : borrows_shapes(options.raw && !options.raw->shape) {
  options.folder_scope = FolderScope::Recursive;
  const Operand parsed = parse_operand(operand);
  if (!parsed.selector || is_glob(*parsed.selector)) {
    options.scrutiny = Scrutiny::CompareCopies;
  }
  file = open_operand_to_judge(parsed, options);
  pairs_with_any_name = file.naming == Naming::FromStem ||
                        (parsed.selector && file.tensors.get(*parsed.selector) != nullptr);
}

DiffOperand::DiffOperand(const char* operand) : DiffOperand(std::string(operand)) {}

std::string_view name_of(DiffStatus status) {
  constexpr std::array<std::string_view, 7> kNames{"missing", "extra", "shape", "values",
                                                   "dtype",   "close", "equal"};
  return kNames.at(static_cast<std::size_t>(status));
}

bool DiffResult::passes() const {
  return errors.empty() && !lacks_coverage() && std::ranges::all_of(tensors, &TensorDiff::passes);
}

namespace {

/// `options` have their implied settings.
DiffResult run_diff(const DiffOperand& expected, const DiffOperand& actual,
                    const DiffOptions& options, DiffShare& share) {
  std::optional<Matching> matching;
  std::optional<MappedDiff> mapped;
  if (options.match) {
    matching = find_matching(expected.file.tensors, actual.file.tensors, options);
  }
  if (matching || options.map) {
    mapped.emplace(matching ? matching->map : *options.map, expected.file.tensors, options);
  }
  Pairing pairing = pair_tensors(expected, actual, options, mapped ? &*mapped : nullptr);
  DiffResult result;
  result.options = options;
  if (!share.is_whole()) {
    result.options.min_coverage.reset();
  }
  result.skipped = skipped_in_both(expected.file, actual.file, options);
  for (const TensorFile* file : {&expected.file, &actual.file}) {
    result.notes.insert(result.notes.end(), file->notes.begin(), file->notes.end());
  }
  result.notes.insert(result.notes.end(), pairing.notes.begin(), pairing.notes.end());

  share.take(pairing.pairs, mapped ? &*mapped : nullptr, options);
  result.tensors = std::move(pairing.pairs);
  result.errors = judge_pairs(result.tensors, options);
  result.unreadable_pairs = std::ssize(result.errors);
  result.numbers_compared = std::count_if(result.tensors.begin(), result.tensors.end(),
                                          [](const TensorDiff& pair) { return pair.is_number; });
  DiffTally& tally = share.tally;
  tally.expected = {
      mapped ? mapped->compared_in_expected(result.tensors) : compared_elements(result.tensors),
      elements_in(expected.file)};
  tally.actual = {mapped ? compared_in_actual(result.tensors) : tally.expected.compared_elements,
                  elements_in(actual.file)};
  result.coverage = {tally.expected.coverage(), tally.actual.coverage()};
  if (options.depth) {
    result.modules = module_changes(result.tensors, *options.depth);
  }

  if (matching) {
    conclude_match(*matching, *mapped, expected.file.tensors, actual.file.tensors, result);
  } else {
    advise(expected, actual, share.is_first() ? pairing.prefix_rule : std::nullopt, share, result);
    if (mapped) {
      mapped->add_notes(result.notes);
      result.tensors = mapped->by_source(std::move(result.tensors));
    }
  }
  // A first part that compared nothing leaves `collect` to fail on the coverage, as one run would.
  const bool will_lack_coverage = options.min_coverage > 0 && result.coverage.expected == 0;
  if (result.passes() && share.is_first() && !will_lack_coverage) {
    require_something_compared(result, pairing, expected.file, actual.file);
    if (std::optional<Error> unread = unread_error(result)) {
      result.errors.push_back(std::move(*unread));
    }
  } else if (!options.structure && !matching) {
    find_renamed(result.tensors, options.tolerance());
  }
  std::erase_if(result.tensors, [](const TensorDiff& pair) {
    return pair.is_number && pair.passes && !pair.is_expected_to_change;
  });
  name_state_owners(expected.file, actual.file, result.tensors);
  if (options.table || options.sort) {
    tabulate(expected.file, result);
  }
  return result;
}

}  // namespace

DiffResult diff(const DiffOperand& expected, const DiffOperand& actual,
                const DiffOptions& options) {
  DiffShare whole;
  return run_diff(expected, actual, with_implied(options), whole);
}

DiffResult diff_part(const DiffOperand& expected, const DiffOperand& actual, DiffOptions options,
                     DiffShare& share) {
  options = with_implied(std::move(options));
  share.share().identify(expected.file.tensors);
  share.share().identify(actual.file.tensors);
  DiffResult result = run_diff(expected, actual, options, share);
  result.advice.reset();
  result.failed_rename.reset();
  share.place(result);
  return result;
}

}  // namespace tenspect
