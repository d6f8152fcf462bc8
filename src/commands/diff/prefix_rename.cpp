#include "commands/diff/prefix_rename.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <unordered_set>

#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kNameSeparators = "./";
/// As in "module.", and in the stems "ref_0" and "out_0".
constexpr std::string_view kPrefixEndings = "./_-:";

struct PrefixChange {
  std::string_view from;
  std::string_view to;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the generated 0 for a pointer.
  friend auto operator<=>(const PrefixChange&, const PrefixChange&) = default;
};

/// What is left of both names without the whole parts that they end with, if there are any.
std::optional<PrefixChange> change_between(std::string_view extra, std::string_view missing) {
  const auto shared = static_cast<std::size_t>(
      std::mismatch(extra.rbegin(), extra.rend(), missing.rbegin(), missing.rend()).first -
      extra.rbegin());
  const auto starts_a_part = [](std::string_view name, std::size_t length) {
    return length == name.size() ||
           kPrefixEndings.find(name[name.size() - length - 1]) != std::string_view::npos;
  };
  std::size_t kept = shared;
  while (kept > 0 && !(starts_a_part(extra, kept) && starts_a_part(missing, kept))) {
    --kept;
  }
  if (kept == 0) {
    return std::nullopt;
  }
  return PrefixChange{extra.substr(0, extra.size() - kept),
                      missing.substr(0, missing.size() - kept)};
}

/// Each extra name votes for the missing names that share the longest ending with it.
std::optional<PrefixChange> commonest_change(const NameSets& names) {
  const auto ends_less = [](std::string_view left, std::string_view right) {
    return std::lexicographical_compare(left.rbegin(), left.rend(), right.rbegin(), right.rend());
  };
  std::vector<std::string_view> missing(names.missing.begin(), names.missing.end());
  std::sort(missing.begin(), missing.end(), ends_less);
  std::map<PrefixChange, std::size_t> votes;
  for (const std::string& extra : names.extra) {
    const auto above = std::lower_bound(missing.begin(), missing.end(), extra, ends_less);
    const auto end = above == missing.end() ? above : above + 1;
    for (auto near = above == missing.begin() ? above : above - 1; near != end; ++near) {
      if (const std::optional<PrefixChange> change = change_between(extra, *near)) {
        ++votes[*change];
      }
    }
  }
  const auto merit = [](const auto& vote) {
    return std::pair(vote.second, -std::ssize(vote.first.from) - std::ssize(vote.first.to));
  };
  const auto best = std::max_element(
      votes.begin(), votes.end(),
      [&](const auto& left, const auto& right) { return merit(left) < merit(right); });
  return best == votes.end() ? std::nullopt : std::optional(best->first);
}

bool is_plain_in_a_rule(std::string_view text) {
  return text.find_first_of("='\\$") == std::string_view::npos && printable(text) == text;
}

}  // namespace

std::optional<std::string> suggest_prefix_rename(const NameSets& names) {
  const std::optional<PrefixChange> change = commonest_change(names);
  if (!change || !is_plain_in_a_rule(change->from) || !is_plain_in_a_rule(change->to)) {
    return std::nullopt;
  }
  const std::unordered_set<std::string_view> missing(names.missing.begin(), names.missing.end());
  const std::unordered_set<std::string_view> paired(names.paired.begin(), names.paired.end());
  const auto next_part = [&](std::string_view name) {
    name.remove_prefix(change->from.size());
    return name.substr(0, name.find_first_of(kNameSeparators));
  };
  std::size_t gained = 0;
  std::set<std::string_view> next_parts;
  for (const std::string& name : names.extra) {
    if (!name.starts_with(change->from)) {
      continue;
    }
    const std::string new_name = std::string(change->to) + name.substr(change->from.size());
    if (paired.contains(new_name)) {
      return std::nullopt;
    }
    if (missing.contains(new_name)) {
      ++gained;
      next_parts.insert(next_part(name));
    }
  }
  if (2 * gained < std::min(names.missing.size(), names.extra.size())) {
    return std::nullopt;
  }
  const std::string from = RE2::QuoteMeta(std::string(change->from));
  const auto has_prefix = [&](const std::string& name) { return name.starts_with(change->from); };
  if (std::none_of(names.paired.begin(), names.paired.end(), has_prefix)) {
    return fmt::format("^{}={}", from, change->to);
  }
  // Such as lm_head.weight beside model.*: the rule has to say what follows the prefix.
  constexpr std::size_t kPartsWorthListing = 8;
  const auto is_listed = [&](const std::string& name) {
    return has_prefix(name) && next_parts.contains(next_part(name));
  };
  if (next_parts.size() > kPartsWorthListing ||
      !std::all_of(next_parts.begin(), next_parts.end(), is_plain_in_a_rule) ||
      std::any_of(names.paired.begin(), names.paired.end(), is_listed)) {
    return std::nullopt;
  }
  std::vector<std::string> choices;
  choices.reserve(next_parts.size());
  for (const std::string_view part : next_parts) {
    choices.push_back(RE2::QuoteMeta(std::string(part)));
  }
  return fmt::format("^{}({})\\b={}\\1", from, joined(choices, "|"), change->to);
}

}  // namespace tenspect
