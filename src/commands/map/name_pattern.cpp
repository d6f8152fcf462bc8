#include "commands/map/name_pattern.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr Limit kPlaceholderLimit{"placeholders in a name", 8};
/// Matching backtracks, which a name made for it could draw out.
constexpr Limit kMatchStepLimit{"steps to match a name to a rule", 1'000'000};

}  // namespace

NamePattern::NamePattern(std::string_view text) : literals_(1) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_brace = text[at] == '{' || text[at] == '}';
    if (!is_brace || (at + 1 < text.size() && text[at + 1] == text[at])) {
      literals_.back() += text[at];
      at += is_brace ? 1 : 0;
      continue;
    }
    const std::size_t end = text.find_first_not_of(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789", at + 1);
    if (text[at] == '}' || end == at + 1 || end == std::string_view::npos || text[end] != '}') {
      fail("'{}' has a brace that is no placeholder such as {{n}} (write it twice)", excerpt(text));
    }
    names_.emplace_back(text.substr(at + 1, end - at - 1));
    require_within(kPlaceholderLimit, std::ssize(names_));
    literals_.emplace_back();
    at = end;
  }
}

std::string NamePattern::escape(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    text.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }
  return text;
}

std::optional<Placeholders> NamePattern::match(std::string_view name,
                                               PlaceholderReach reach) const {
  if (!name.ends_with(literals_.back())) {
    return std::nullopt;
  }
  Placeholders values;
  std::int64_t steps = 0;
  const auto match_from = [&](const auto& self, std::size_t part, std::string_view rest) {
    require_within(kMatchStepLimit, ++steps);
    if (!rest.starts_with(literals_[part])) {
      return false;
    }
    rest.remove_prefix(literals_[part].size());
    if (part == names_.size()) {
      return rest.empty();
    }
    if (const auto known = values.find(names_[part]); known != values.end()) {
      return rest.starts_with(known->second) &&
             self(self, part + 1, rest.substr(known->second.size()));
    }
    const std::size_t longest =
        std::min(rest.size(), reach == PlaceholderReach::WithinPart ? rest.find('.') : rest.size());
    for (std::size_t size = 1; size <= longest; ++size) {
      values[names_[part]] = rest.substr(0, size);
      if (self(self, part + 1, rest.substr(size))) {
        return true;
      }
    }
    values.erase(names_[part]);
    return false;
  };
  return match_from(match_from, 0, name) ? std::optional(std::move(values)) : std::nullopt;
}

std::string NamePattern::fill(const Placeholders& values) const {
  std::string name = literals_.front();
  for (std::size_t part = 0; part < names_.size(); ++part) {
    name += values.at(names_[part]) + literals_[part + 1];
  }
  return name;
}

}  // namespace tenspect
