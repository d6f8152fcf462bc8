#include "commands/match/numbered_name.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "commands/diff/module_names.hpp"

namespace tenspect::match {
namespace {

constexpr std::array<std::string_view, 4> kPlaceholders{"{n}", "{m}", "{k}", "{j}"};

std::vector<std::pair<char, char>> letter_pairs(std::string_view name) {
  const std::string lower = lower_case(name);
  std::vector<std::pair<char, char>> pairs;
  const auto folded = [](char letter) { return letter == '_' || letter == '/' ? '.' : letter; };
  for (std::size_t i = 1; i < lower.size(); ++i) {
    pairs.emplace_back(folded(lower[i - 1]), folded(lower[i]));
  }
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

}  // namespace

NumberedName::NumberedName(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const auto is_edge = [&](std::size_t at) {
    return at >= name.size() || name[at] == '.' || name[at] == '/';
  };
  for (std::size_t end = 0;;) {
    const std::size_t start = std::min(name.find_first_of(kDigits, end), name.size());
    words_.emplace_back(name.substr(end, start - end));
    if (start == name.size()) {
      return;
    }
    end = std::min(name.find_first_not_of(kDigits, start), name.size());
    if (numbers_.empty() ||
        (is_edge(start - 1) && is_edge(end) && indices_.size() < kPlaceholders.size())) {
      indices_.push_back(numbers_.size());
    }
    numbers_.emplace_back(name.substr(start, end - start));
  }
}

std::int64_t NumberedName::value(std::size_t number) const {
  // Short enough that steps between them can be multiplied.
  constexpr std::size_t kMostDigits = 9;
  return numbers_[number].size() > kMostDigits ? -1 : to_integer(numbers_[number]).value_or(-1);
}

std::string NumberedName::pattern(const std::vector<std::size_t>& places) const {
  std::string text = NamePattern::escape(words_.front());
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    const auto place = std::find(places.begin(), places.end(), i);
    text += place == places.end()
                ? numbers_[i]
                : kPlaceholders.at(static_cast<std::size_t>(place - places.begin()));
    text += NamePattern::escape(words_[i + 1]);
  }
  return text;
}

Placeholders NumberedName::values_at(const std::vector<std::size_t>& places) const {
  Placeholders values;
  for (std::size_t i = 0; i < places.size(); ++i) {
    values.emplace(kPlaceholders.at(i).substr(1, 1), numbers_[places[i]]);
  }
  return values;
}

std::string NumberedName::with(const std::vector<std::size_t>& places,
                               std::string_view text) const {
  std::string name = words_.front();
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    name += std::find(places.begin(), places.end(), i) == places.end() ? numbers_[i] : text;
    name += words_[i + 1];
  }
  return name;
}

std::string NumberedName::skeleton() const { return joined(words_, "*"); }

std::optional<std::size_t> role_of(std::string_view name) {
  static const auto kRoleOfWord = [] {
    std::unordered_map<std::string_view, std::size_t> roles;
    std::size_t role = 0;
    for (const ModuleStage& stage : kModuleStages) {
      for (const std::string_view names : words_of(stage.roles, '|')) {
        for (const std::string_view word : words_of(names)) {
          roles.emplace(word, role);
        }
        ++role;
      }
    }
    return roles;
  }();
  std::string dotted = lower_case(name);
  std::ranges::replace(dotted, '/', '.');
  for (const std::string_view word : words_of(dotted, '.')) {
    if (const auto found = kRoleOfWord.find(word); found != kRoleOfWord.end()) {
      return found->second;
    }
  }
  return std::nullopt;
}

double likeness(std::string_view first, std::string_view second) {
  const auto left = letter_pairs(first);
  const auto right = letter_pairs(second);
  std::vector<std::pair<char, char>> shared;
  std::set_intersection(left.begin(), left.end(), right.begin(), right.end(),
                        std::back_inserter(shared));
  const double letters = first == second ? 1
                                         : 2.0 * static_cast<double>(shared.size()) /
                                               static_cast<double>(left.size() + right.size() + 1);
  const std::optional<std::size_t> role = role_of(first);
  return role && role == role_of(second) ? (letters + 1) / 2 : letters;
}

}  // namespace tenspect::match
