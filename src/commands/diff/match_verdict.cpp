#include "commands/diff/match_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/diff/verdicts.hpp"
#include "commands/map/name_pattern.hpp"
#include "commands/match/numbered_name.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

/// The tensors of EXPECTED of which the rules take only slices, and leave more than zeros.
std::set<std::string_view> partly_missing(const Matching& matching, const MappedDiff& mapped) {
  // Equal ops give equal parts.
  std::map<std::string_view, std::map<std::string_view, const MappedTensor*>> slices;
  for (const MappedTensor& result : mapped.results()) {
    if (result.use.rule && result.sources.size() == 1) {
      slices[result.sources.front().id].emplace(matching.map.rules[*result.use.rule].ops, &result);
    }
  }
  std::set<std::string_view> names;
  for (const auto& [name, parts] : slices) {
    const Tensor& whole = parts.begin()->second->sources.front().tensor;
    std::int64_t left = whole.element_count();
    for (const auto& [ops, part] : parts) {
      left -= part->tensor->element_count();
    }
    if (left <= 0) {
      continue;
    }
    std::int64_t zeros_left = statistics(whole).zero_count;
    for (const auto& [ops, part] : parts) {
      zeros_left -= statistics(part->ops->move(std::vector{whole})).zero_count;
    }
    if (zeros_left != left) {
      names.insert(name);
    }
  }
  return names;
}

/// Those that some tensor follows. A tie becomes a null, since a conversion writes its partner
/// once.
TensorMap followed_rules(const Matching& matching, const MappedDiff& mapped,
                         const std::vector<TensorDiff>& judged) {
  std::vector<bool> is_followed(matching.map.rules.size());
  for (const TensorDiff& pair : judged) {
    if (pair.conversion && pair.passes) {
      is_followed[*mapped.result_of(pair).use.rule] = true;
    }
  }
  TensorMap map;
  for (std::size_t i = 0; i < is_followed.size(); ++i) {
    if (is_followed[i]) {
      const MapRule& rule = matching.map.rules[i];
      map.rules.push_back(matching.is_tie[i] ? MapRule{rule.from, std::nullopt} : rule);
    }
  }
  return map;
}

/// One pattern for each family that lies wholly among `names`, and the other names as they are.
std::vector<std::string> patterns_for(const std::vector<std::string>& names,
                                      const NamedTensors& all) {
  std::map<std::string, std::vector<const std::string*>> families;
  for (const std::string& name : names) {
    families[match::NumberedName(name).family()].push_back(&name);
  }
  const std::set<std::string_view> chosen(names.begin(), names.end());
  std::vector<std::string> patterns;
  for (const auto& [family, members] : families) {
    const NamePattern pattern(family);
    if (members.size() > 1 &&
        std::none_of(all.begin(), all.end(), [&](const NamedTensors::Entry& entry) {
          return !chosen.contains(entry.id) &&
                 pattern.match(entry.id, PlaceholderReach::AcrossDots);
        })) {
      patterns.push_back(family);
    } else {
      std::transform(members.begin(), members.end(), std::back_inserter(patterns),
                     [](const std::string* name) { return NamePattern::escape(*name); });
    }
  }
  return patterns;
}

/// For what was excluded and has no partner, and for what only ACTUAL has.
void add_null_rules(const MappedDiff& mapped, const NamedTensors& expected,
                    const NamedTensors& actual, DiffResult& result) {
  const Selection not_excluded{{}, result.options.exclude};
  std::vector<std::string> dropped;
  std::set<std::string_view> given;
  for (const MappedTensor& tensor : mapped.results()) {
    given.insert(*tensor.use.to);
    if (!tensor.use.rule && actual.get(*tensor.use.to) == nullptr &&
        !not_excluded.keeps(*tensor.use.to)) {
      dropped.push_back(*tensor.use.to);
    }
  }
  std::vector<std::string> added = actual.ids();
  std::erase_if(added, [&](const std::string& name) { return given.contains(name); });
  for (std::string& pattern : patterns_for(dropped, expected)) {
    result.rules->rules.push_back({{std::move(pattern)}, std::nullopt});
  }
  for (std::string& pattern : patterns_for(added, actual)) {
    result.rules->rules.push_back({{}, std::move(pattern)});
  }
}

/// Globs for the missing tensors, if each belongs to a module or a family that ACTUAL lacks whole.
/// A tensor that ACTUAL may hold with wrong values is never among them.
std::vector<std::string> globs_for_absent_modules(const std::vector<TensorDiff>& entries,
                                                  const NamedTensors& expected,
                                                  const NamedTensors& actual) {
  std::set<std::string_view> missing;
  std::set<std::int64_t> extra_counts;
  for (const TensorDiff& entry : entries) {
    if (entry.status == DiffStatus::Extra) {
      extra_counts.insert(entry.actual->tensor.element_count());
    } else if (entry.status == DiffStatus::Missing && !entry.conversion) {
      missing.insert(entry.name);
    } else if (!entry.passes) {
      return {};
    }
  }
  std::vector<std::string> others = actual.ids();
  for (const NamedTensors::Entry& entry : expected) {
    if (!missing.contains(entry.id)) {
      others.push_back(entry.id);
    }
  }
  constexpr std::size_t kMostGlobs = 16;
  std::vector<std::string> globs;
  for (const std::string_view view : missing) {
    const std::string name(view);
    const std::int64_t count = expected.get(name)->element_count();
    // It may be fused with up to three others of its size.
    for (std::int64_t parts = 1; parts <= 4 && count <= INT64_MAX / 4; ++parts) {
      if (extra_counts.contains(parts * count)) {
        return {};
      }
    }
    if (std::any_of(globs.begin(), globs.end(),
                    [&](const std::string& glob) { return glob_matches(glob, name); })) {
      continue;
    }
    // From the outermost module inwards, with any index for each of its own.
    const match::NumberedName numbered(escape_glob(name));
    const std::string family = numbered.with(numbered.indices(), "*");
    std::optional<std::string> widest;
    for (std::size_t end = 0; !widest && end != std::string::npos;) {
      end = family.find('.', end + 1);
      const std::string glob = end == std::string::npos ? family : family.substr(0, end) + ".*";
      if (std::none_of(others.begin(), others.end(),
                       [&](const std::string& other) { return picks_name(glob, other); })) {
        widest = glob;
      }
    }
    if (!widest || globs.size() == kMostGlobs) {
      return {};
    }
    globs.push_back(*std::move(widest));
  }
  return globs;
}

void add_findings(const Matching& matching, const MappedDiff& mapped,
                  std::vector<TensorDiff>& entries) {
  const std::set<std::string_view> partial = partly_missing(matching, mapped);
  for (TensorDiff& entry : entries) {
    entry.passes |= entry.status == DiffStatus::Extra;
    const auto stray =
        entry.expected && !entry.passes ? matching.strays.find(entry.name) : matching.strays.end();
    if (stray != matching.strays.end()) {
      entry.conversion = entry.conversion.value_or(AppliedRule{entry.expected->tensor, entry.name});
      entry.conversion->found = stray->second;
    }
    if (!entry.conversion) {
      continue;
    }
    if (const auto certainty = matching.certainties.find(entry.name);
        certainty != matching.certainties.end()) {
      entry.conversion->certainty = certainty->second;
    }
    if (entry.passes && partial.contains(entry.name)) {
      entry.conversion->is_partly_missing = true;
      entry.status = DiffStatus::ShapeDiffers;
      entry.passes = false;
    }
  }
}

}  // namespace

void conclude_match(const Matching& matching, const MappedDiff& mapped,
                    const NamedTensors& expected, const NamedTensors& actual, DiffResult& result) {
  result.rules = followed_rules(matching, mapped, result.tensors);
  result.tensors = mapped.by_source(std::move(result.tensors));
  add_findings(matching, mapped, result.tensors);
  if (result.passes()) {
    add_null_rules(mapped, expected, actual, result);
    return;
  }
  const auto is_unreadable = [](const TensorDiff& entry) {
    return entry.status == DiffStatus::Extra && !entry.actual->tensor.unreadable_reason().empty();
  };
  if (const auto first = std::find_if(result.tensors.begin(), result.tensors.end(), is_unreadable);
      first != result.tensors.end()) {
    result.notes.push_back(
        fmt::format("{} of ACTUAL could not be searched, such as {}: {}",
                    count_text(std::count_if(first, result.tensors.end(), is_unreadable), "tensor"),
                    first->name, first->actual->tensor.unreadable_reason()));
  }
  if (!result.rules->rules.empty() && result.errors.empty() && !unread_error(result) &&
      !result.lacks_coverage()) {
    if (std::vector<std::string> globs = globs_for_absent_modules(result.tensors, expected, actual);
        !globs.empty()) {
      result.advice = DiffAdvice{.exclude = std::move(globs)};
    }
  }
}

}  // namespace tenspect
