#include "commands/check/findings.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/glob_choices.hpp"
#include "base/glob_index.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/operand.hpp"
#include "commands/check/graph_fit.hpp"
#include "commands/check/value_rules.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// A tensor with the rules that apply to it and what they found, or a glob that matches nothing.
struct CheckItem {
  std::string file;
  std::string name;
  const Tensor* tensor = nullptr;
  std::vector<const CheckRules*> rules;
  std::vector<Violation> violations;
  std::optional<Error> error;

  /// The first rules are always the common ones.
  [[nodiscard]] bool is_in_spec() const { return rules.size() > 1; }

  [[nodiscard]] bool needs_values() const {
    return std::ranges::any_of(rules, &CheckRules::needs_values);
  }
};

/// The one name that `glob` matches, if it has no wildcard.
std::optional<std::string> literal_of(std::string_view glob) {
  std::string name;
  for (std::size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '*' || glob[i] == '?' || glob[i] == '[' || glob[i] == '{') {
      return std::nullopt;
    }
    name += glob[i] == '\\' && i + 1 < glob.size() ? glob[++i] : glob[i];
  }
  return name;
}

void check_structure(CheckItem& item, const CheckRules& rules, ExtentBindings& bindings) {
  const Tensor& tensor = *item.tensor;
  const auto add = [&](CheckRule rule, std::string message) {
    item.violations.push_back({rule, std::move(message), std::nullopt});
  };
  if (rules.shape) {
    if (std::optional<std::string> misfit =
            rules.shape->misfit(tensor.shape(), item.name, bindings)) {
      add(CheckRule::ShapeFits, std::move(*misfit));
    }
  }
  if (rules.dtype && *rules.dtype != valid_utf8(dtype_label(tensor))) {
    add(CheckRule::DTypeIs,
        fmt::format("the dtype is {}, not {}", dtype_label(tensor), *rules.dtype));
  }
  if (rules.is_contiguous && !tensor.layout().is_contiguous()) {
    add(CheckRule::Contiguous,
        fmt::format("strides {} are not the contiguous {}", list_text(tensor.layout().strides()),
                    list_text(Layout::contiguous(tensor.shape()).strides())));
  }
  if (rules.location && *rules.location != tensor.location()) {
    const std::string& device = tensor.provenance().device;
    add(CheckRule::Location,
        fmt::format("the location is {}{}, not {}", name_of(tensor.location()),
                    device.empty() ? "" : " (" + device + ")", name_of(*rules.location)));
  }
}

/// Gives each tensor its rules from the spec. Returns the keys that match none, and of any other
/// the first such choice in its braces, but not what `selection` leaves out.
std::vector<std::string> assign_spec_rules(std::vector<CheckItem>& items, const Spec& spec,
                                           const Selection& selection) {
  const auto is_left_out = [&](const std::string& glob) {
    const std::optional<std::string> name = literal_of(glob);
    return name ? !selection.keeps(*name) : std::ranges::count(selection.exclude, glob) > 0;
  };
  std::vector<std::string> unmatched;
  if (spec.entries.empty()) {
    return unmatched;
  }
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &CheckItem::name);
  const std::vector<std::vector<std::size_t>> matches = match_spec_keys(spec, names);
  for (std::size_t entry = 0; entry < matches.size(); ++entry) {
    for (const std::size_t i : matches[entry]) {
      items[i].rules.push_back(&spec.entries[entry].rules);
    }
    const std::string& key = spec.entries[entry].glob;
    std::optional<std::string> missing;
    if (matches[entry].empty()) {
      missing = key;
    } else if (key.find('{') != std::string::npos && !literal_of(key)) {
      GlobChoices choices(key);
      for (const std::size_t i : matches[entry]) {
        choices.add(names[i]);
      }
      missing = choices.first_unmatched(is_left_out);
    }
    if (missing && !is_left_out(key)) {
      unmatched.push_back(std::move(*missing));
    }
  }
  return unmatched;
}

/// A tensor that the spec does not list may be a missing one under a new name.
std::vector<CheckItem> missing_items(const std::vector<std::string>& globs,
                                     const std::vector<CheckItem>& items, const std::string& path) {
  // Looking for near names takes a pass over all of them.
  constexpr std::size_t kMissingWithSuggestions = 10;
  std::vector<std::string> unlisted;
  for (const CheckItem& item : items) {
    if (!globs.empty() && !item.is_in_spec()) {
      unlisted.push_back(item.name);
    }
  }
  std::vector<CheckItem> missing;
  for (const std::string& glob : globs) {
    const std::optional<std::string> name = literal_of(glob);
    std::string message = name ? "the spec lists it, but there is no such tensor"
                               : "the spec lists it, but no tensor matches";
    if (missing.size() < kMissingWithSuggestions && !unlisted.empty()) {
      message += " (nearest: " + nearest_names(glob, unlisted).front() + ")";
    }
    missing.push_back({path, name.value_or(glob)});
    missing.back().violations.push_back({CheckRule::Missing, std::move(message), std::nullopt});
  }
  return missing;
}

/// Applies every rule that needs no values.
std::vector<CheckItem> check_headers(const TensorFile& file, const CheckPlan& plan) {
  std::vector<CheckItem> items;
  for (const NamedTensors::Entry* entry : in_natural_order(file.tensors)) {
    const std::string& path = entry->tensor.provenance().file;
    items.push_back({path.empty() ? file.path : path, entry->id, &entry->tensor, {&plan.common}});
  }
  std::vector<CheckItem> missing =
      missing_items(assign_spec_rules(items, plan.spec, plan.selection), items, file.path);
  std::erase_if(items, [&](const CheckItem& item) { return !plan.selection.keeps(item.name); });
  ExtentBindings bindings;
  for (CheckItem& item : items) {
    if (!item.is_in_spec() && !plan.spec.allows_extra) {
      item.violations.push_back({CheckRule::Extra, "the spec does not list it", std::nullopt});
    }
    for (const CheckRules* rules : item.rules) {
      check_structure(item, *rules, bindings);
    }
  }
  std::move(missing.begin(), missing.end(), std::back_inserter(items));
  return items;
}

/// Lightning's callbacks keep their "best so far" as a tensor, which starts as an infinity.
bool is_best_so_far(const CheckItem& item) {
  return item.tensor->rank() == 0 &&
         matches_one_of("*callbacks.*.kth_value *callbacks.*.best_*score", item.name) &&
         !check_plain_numbers(*item.tensor);
}

void check_all_values(std::vector<CheckItem>& items) {
  std::vector<CheckItem*> pending;
  std::vector<std::int64_t> costs;
  std::int64_t total_bytes = 0;
  for (CheckItem& item : items) {
    if (item.needs_values()) {
      pending.push_back(&item);
      const bool is_readable = item.tensor->unreadable_reason().empty();
      costs.push_back(is_readable ? pass_cost(*item.tensor) : 0);
      total_bytes += is_readable ? std::min(item.tensor->size_bytes(), INT64_MAX - total_bytes) : 0;
    }
  }
  expect_work(total_bytes);
  const auto announce = [&](std::size_t i, ReadPlan& plan) { prefetch(*pending[i]->tensor, plan); };
  parallel_passes(costs, announce, [&](std::size_t i) {
    CheckItem& item = *pending[i];
    try {
      for (Violation& violation : check_values(*item.tensor, item.rules)) {
        if (violation.rule != CheckRule::Finite || !is_best_so_far(item)) {
          item.violations.push_back(std::move(violation));
        }
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      item.error = with_context(error, item.file, item.name);
    }
  });
}

/// Two globs may ask for the same thing; a failure is still told once.
void collect_findings(CheckItem& item, CheckResult& result) {
  const std::size_t first = result.failures.size();
  for (Violation& violation : item.violations) {
    if (std::none_of(result.failures.begin() + static_cast<std::ptrdiff_t>(first),
                     result.failures.end(),
                     [&](const CheckFailure& told) { return told.message == violation.message; })) {
      result.failures.push_back({item.file, item.name, violation.rule, std::move(violation.message),
                                 std::move(violation.index)});
    }
  }
  if (item.error) {
    result.errors.push_back(*item.error);
  }
}

/// The rules of `spec` for each of `numbers` that a key stands for.
std::unordered_map<std::string, std::vector<const CheckRules*>> rules_by_spec(
    const NamedTensors& numbers, const Spec& spec) {
  std::unordered_map<std::string, std::vector<const CheckRules*>> rules;
  if (numbers.empty() || spec.entries.empty()) {
    return rules;
  }
  std::vector<std::string> names;
  for (const NamedTensors::Entry& entry : numbers) {
    names.push_back(entry.id);
  }
  const std::vector<std::vector<std::size_t>> matches = match_spec_keys(spec, names);
  for (std::size_t entry = 0; entry < matches.size(); ++entry) {
    for (const std::size_t i : matches[entry]) {
      rules[names[i]].push_back(&spec.entries[entry].rules);
    }
  }
  return rules;
}

/// The first rule that a NaN breaks, where bounds apply only to an item's field.
std::optional<CheckRule> rule_against_nan(std::span<const CheckRules* const> all, bool is_of_item) {
  for (const CheckRules* const rules : all) {
    if (rules->is_finite) {
      return CheckRule::Finite;
    }
    if (is_of_item && (rules->min || rules->max)) {
      return rules->min ? CheckRule::Min : CheckRule::Max;
    }
  }
  return std::nullopt;
}

/// Plain numbers are neither missing nor extra, and no rule but `finite` applies to them. Among
/// items they are nulls in place of tensors, which break a bound as a null in a tensor does.
void check_numbers(const TensorFile& file, const CheckPlan& plan, CheckResult& result) {
  std::unordered_set<std::string_view> item_files;
  for (const FileInfo& info : file.files) {
    if (file.item_count || info.format == "jsonl" || info.format == "arrow") {
      item_files.insert(info.path);
    }
  }
  const auto rules_by_name = rules_by_spec(file.numbers, plan.spec);
  for (const NamedTensors::Entry& entry : file.numbers) {
    std::vector<const CheckRules*> rules{&plan.common};
    if (const auto own = rules_by_name.find(entry.id); own != rules_by_name.end()) {
      rules.insert(rules.end(), own->second.begin(), own->second.end());
    }
    const std::string& path = entry.tensor.provenance().file;
    const std::optional<CheckRule> rule = rule_against_nan(rules, item_files.contains(path));
    if (!rule || !plan.selection.keeps(entry.id)) {
      continue;
    }
    ++result.number_count;
    if (std::optional<Violation> nan = check_plain_numbers(entry.tensor)) {
      result.failures.push_back(
          {path, entry.id, *rule, std::move(nan->message), std::move(nan->index)});
    }
  }
}

/// Leaves the other parts' items with nothing to check. Their shapes have bound names by now.
void keep_share(std::vector<CheckItem>& items, Share& share) {
  std::vector<std::int64_t> work_bytes;
  work_bytes.reserve(items.size());
  for (const CheckItem& item : items) {
    share.list(item.file, item.name);
    work_bytes.push_back(item.tensor != nullptr ? item.tensor->size_bytes() : 0);
  }
  const std::vector<bool> is_mine = share.divide(work_bytes);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!is_mine[i]) {
      items[i] = {};
    }
  }
}

}  // namespace

std::vector<std::vector<std::size_t>> match_spec_keys(const Spec& spec,
                                                      std::span<const std::string> names) {
  std::unordered_map<std::string, std::size_t> by_key(names.size());
  std::vector<std::size_t> escaped;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (by_key.emplace(spec_key(names[i]), i).first->first != names[i]) {
      escaped.push_back(i);
    }
  }
  for (const std::size_t i : escaped) {
    by_key.emplace(names[i], i);
  }
  std::vector<std::vector<std::size_t>> matches(spec.entries.size());
  std::vector<std::string> globs;
  std::vector<std::size_t> entry_of_glob;
  for (std::size_t entry = 0; entry < matches.size(); ++entry) {
    const std::string& key = spec.entries[entry].glob;
    auto exact = by_key.find(key);
    const std::optional<std::string> name = literal_of(key);
    if (exact == by_key.end() && name) {
      exact = by_key.find(spec_key(*name));
    }
    if (exact != by_key.end()) {
      matches[entry] = {exact->second};
    } else if (!name) {
      globs.push_back(key);
      entry_of_glob.push_back(entry);
    }
  }
  std::vector<std::vector<std::size_t>> found = match_globs(globs, names);
  for (std::size_t glob = 0; glob < found.size(); ++glob) {
    matches[entry_of_glob[glob]] = std::move(found[glob]);
  }
  return matches;
}

void apply_rules(std::span<const TensorFile> files, const CheckPlan& plan, Share* share,
                 CheckResult& result) {
  std::vector<CheckItem> items;
  std::vector<std::size_t> ends;
  for (const TensorFile& file : files) {
    std::ranges::move(check_headers(file, plan), std::back_inserter(items));
    ends.push_back(items.size());
  }
  if (share != nullptr) {
    share->rank_errors(result.errors);
    keep_share(items, *share);
  }
  check_all_values(items);
  const bool judges_whole = share == nullptr || share->is_first();
  std::int64_t rank = 0;
  const auto end_rank = [&] {
    if (share != nullptr) {
      share->places.resize(result.failures.size(), {rank++});
    }
  };
  for (std::size_t file = 0, item = 0; file < files.size(); ++file) {
    for (; item < ends[file]; ++item) {
      result.tensor_count += items[item].tensor != nullptr ? 1 : 0;
      collect_findings(items[item], result);
      end_rank();
    }
    if (judges_whole) {
      check_numbers(files[file], plan, result);
    }
    end_rank();
  }
  if (judges_whole && !plan.graph_inputs.empty()) {
    std::ranges::move(graph_misfits(files, plan.graph_inputs, plan.selection),
                      std::back_inserter(result.failures));
    end_rank();
  }
  if (share != nullptr) {
    share->rank_errors(result.errors);
  }
}

}  // namespace tenspect
