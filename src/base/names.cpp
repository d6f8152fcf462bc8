#include "base/names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <numeric>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/glob_choices.hpp"
#include "base/glob_index.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

/// Removes the run of digits that starts `text`, and returns it without leading zeros.
std::string_view take_digit_run(std::string_view& text) {
  std::size_t end = 0;
  while (end < text.size() && is_decimal_digit(text[end])) {
    ++end;
  }
  std::string_view digits = text.substr(0, end);
  text.remove_prefix(end);
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

/// A swap of two neighbours counts as one edit.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 0; i < left.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < right.size(); ++j) {
      row[j + 1] =
          std::min({above[j] + (left[i] == right[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && left[i] == right[j - 1] && left[i - 1] == right[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

/// The ends of names tell them apart, and the distance is quadratic in their length.
std::string name_tail(std::string_view name) {
  constexpr std::size_t kComparedBytes = 96;
  return lower_case(name.substr(name.size() - std::min(name.size(), kComparedBytes)));
}

/// `?` and `[...]` take one byte in the C locale, and one character in this one.
bool matches_as_utf8(const std::string& glob, const std::string& name) {
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(utf8);
  const bool matches = ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  ::uselocale(previous);
  return matches;
}

bool matches_without_braces(const std::string& glob, const std::string& name) {
  if (glob.find('\0') == std::string::npos && name.find('\0') == std::string::npos) {
    const bool counts_characters =
        glob.find_first_of("?[") != std::string::npos &&
        std::any_of(name.begin(), name.end(), [](char letter) { return (letter & 0x80) != 0; });
    return counts_characters ? matches_as_utf8(glob, name)
                             : ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  }
  // fnmatch would stop at a NUL, so it sees a byte that neither holds in its place.
  constexpr std::string_view kNeverInUtf8 = "\xff\xfe\xfd\xfc\xfb\xfa\xf9\xf8\xf7\xf6\xf5";
  const std::size_t unused = kNeverInUtf8.find_first_not_of(glob + name);
  if (unused == std::string_view::npos) {
    fail("a glob cannot be matched with a name that is binary data");
  }
  const auto without_nul = [&](std::string text) {
    std::replace(text.begin(), text.end(), '\0', kNeverInUtf8[unused]);
    return text;
  };
  return matches_without_braces(without_nul(glob), without_nul(name));
}

/// Lists in braces multiply, and each choice is one match.
constexpr Limit kBraceChoiceLimit{"choices in a glob's braces", 100'000};

/// "0..7", "00..31" or "0..6..2".
struct BraceRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;
  /// The least and the most digits of a number.
  std::size_t width = 1;
  std::size_t longest = 1;

  [[nodiscard]] std::string spelling_of(std::int64_t number) const {
    const std::string digits = std::to_string(number);
    return std::string(width - std::min(width, digits.size()), '0') + digits;
  }
  /// How many numbers follow the first.
  [[nodiscard]] std::int64_t steps() const { return std::abs(last - first) / step; }
  [[nodiscard]] std::string after_steps(std::int64_t count) const {
    return spelling_of(first + (last < first ? -count : count) * step);
  }
};

std::optional<BraceRange> parse_brace_range(std::string_view text) {
  const std::vector<std::string_view> ends = words_of(text, '.');
  if ((ends.size() != 2 && ends.size() != 3) || text.find("..") == std::string_view::npos ||
      text.find_first_not_of("0123456789.") != std::string_view::npos) {
    return std::nullopt;
  }
  const auto first = to_integer(ends[0]);
  const auto last = to_integer(ends[1]);
  const std::int64_t step = ends.size() == 3 ? to_integer(ends[2]).value_or(0) : 1;
  if (!first || !last || step == 0) {
    return std::nullopt;
  }
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const std::size_t longest = std::max(ends[0].size(), ends[1].size());
  return BraceRange{*first, *last, step, is_padded(ends[0]) || is_padded(ends[1]) ? longest : 1,
                    longest};
}

/// Those that `name` holds, however wide the range is.
std::vector<std::string> numbers_in_range(const BraceRange& range, std::string_view name) {
  const auto& [first, last, step, width, longest] = range;
  // With no choice at all, a list around the range would lose its other choices.
  std::vector<std::string> numbers{range.spelling_of(first)};
  for (std::size_t start = 0; start < name.size(); ++start) {
    for (std::size_t size = width; size <= std::min(longest, name.size() - start); ++size) {
      const std::string_view digits = name.substr(start, size);
      const auto number = is_decimal_digit(digits[0]) ? to_integer(digits) : std::nullopt;
      if (number && (size == width || digits[0] != '0') && *number >= std::min(first, last) &&
          *number <= std::max(first, last) && (*number - first) % step == 0 &&
          std::ranges::find(numbers, digits) == numbers.end()) {
        numbers.emplace_back(digits);
      }
    }
  }
  return numbers;
}

struct BraceGroup {
  std::size_t open = 0;
  std::size_t close = 0;
  /// A list's choices, the last first, or else a range.
  std::vector<std::string> choices;
  std::optional<BraceRange> range;

  [[nodiscard]] std::string replaced_in(const std::string& glob, const std::string& choice) const {
    return glob.substr(0, open) + choice + glob.substr(close + 1);
  }
};

/// The innermost group that closes first. Braces without a comma or a range are plain text.
std::optional<BraceGroup> first_brace_group(const std::string& glob) {
  std::vector<std::size_t> marks;  // The open braces, each followed by its commas.
  for (std::size_t at = 0; at < glob.size(); at += glob[at] == '\\' ? 2 : 1) {
    if (glob[at] == '{' || (glob[at] == ',' && !marks.empty())) {
      marks.push_back(at);
    } else if (glob[at] == '}' && !marks.empty()) {
      BraceGroup group{at, at, {}, {}};
      while (glob[group.open] != '{') {
        group.choices.push_back(glob.substr(marks.back() + 1, group.open - marks.back() - 1));
        group.open = marks.back();
        marks.pop_back();
      }
      if (group.choices.size() > 1) {
        return group;
      }
      group.range = parse_brace_range(group.choices.front());
      if (group.range) {
        return group;
      }
    }
  }
  return std::nullopt;
}

/// Gives `accepts` each choice that matches `name`, until it returns true.
bool find_matching_choice(const std::string& glob, const std::string& name,
                          const std::function<bool(const std::string&)>& accepts,
                          std::int64_t& tried, std::int64_t depth = 0) {
  require_within(kBraceChoiceLimit, ++tried);
  require_within(kNestingLimit, depth);
  std::optional<BraceGroup> group = first_brace_group(glob);
  if (!group) {
    return matches_without_braces(glob, name) && accepts(glob);
  }
  if (group->range) {
    group->choices = numbers_in_range(*group->range, name);
  }
  return std::ranges::any_of(group->choices, [&](const std::string& choice) {
    return find_matching_choice(group->replaced_in(glob, choice), name, accepts, tried, depth + 1);
  });
}

/// The first choice, in a shell's order, that `is_wanted`. A range is never listed whole.
std::optional<std::string> find_choice(const std::string& glob,
                                       const std::function<bool(const std::string&)>& is_wanted,
                                       std::int64_t depth = 0) {
  require_within(kNestingLimit, depth);
  const std::optional<BraceGroup> group = first_brace_group(glob);
  if (!group) {
    return is_wanted(glob) ? std::optional(glob) : std::nullopt;
  }
  const std::int64_t last = group->range ? group->range->steps() : std::ssize(group->choices) - 1;
  std::optional<std::string> found;
  for (std::int64_t i = 0; i <= last && !found; ++i) {
    const std::string choice =
        group->range ? group->range->after_steps(i) : group->choices[last - i];
    found = find_choice(group->replaced_in(glob, choice), is_wanted, depth + 1);
  }
  return found;
}

/// A long range is any text.
std::vector<std::string> choices_covering(const BraceRange& range) {
  constexpr std::int64_t kMostListed = 32;
  if (range.steps() >= kMostListed) {
    return {"*"};
  }
  std::vector<std::string> numbers;
  for (std::int64_t i = 0; i <= range.steps(); ++i) {
    numbers.push_back(range.after_steps(i));
  }
  return numbers;
}

}  // namespace

bool natural_less(std::string_view left, std::string_view right) {
  // What both start with decides nothing, unless it ends inside a number.
  auto shared = static_cast<std::size_t>(
      std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first - left.begin());
  // Most names in a large folder differ inside numbers of one length, where that digit decides.
  const auto digits_ahead = [shared](std::string_view name) {
    return std::find_if_not(name.begin() + shared, name.end(), is_decimal_digit) - name.begin() -
           shared;
  };
  if (const auto count = digits_ahead(left); count > 0 && count == digits_ahead(right)) {
    return left[shared] < right[shared];
  }
  while (shared > 0 && is_decimal_digit(left[shared - 1])) {
    --shared;
  }
  std::string_view left_rest = left.substr(shared);
  std::string_view right_rest = right.substr(shared);
  while (!left_rest.empty() && !right_rest.empty()) {
    if (is_decimal_digit(left_rest[0]) && is_decimal_digit(right_rest[0])) {
      const std::string_view left_digits = take_digit_run(left_rest);
      const std::string_view right_digits = take_digit_run(right_rest);
      if (left_digits != right_digits) {
        return left_digits.size() != right_digits.size() ? left_digits.size() < right_digits.size()
                                                         : left_digits < right_digits;
      }
    } else if (left_rest[0] != right_rest[0]) {
      return static_cast<unsigned char>(left_rest[0]) < static_cast<unsigned char>(right_rest[0]);
    } else {
      left_rest.remove_prefix(1);
      right_rest.remove_prefix(1);
    }
  }
  // Names that differ only in leading zeros still need an order.
  return left_rest.empty() && right_rest.empty() ? left < right : left_rest.empty();
}

bool glob_matches(const std::string& glob, const std::string& name) {
  std::int64_t tried = 0;
  return matches_without_braces(glob, name) ||
         (glob.find('{') != std::string::npos &&
          find_matching_choice(
              glob, name, [](const std::string&) { return true; }, tried));
}

bool GlobChoices::add(const std::string& name) {
  const std::size_t known = matched_.size();
  if (matched_.contains(glob_)) {
    return false;
  }
  // Braces may also be part of a name.
  if (glob_ == name || matches_without_braces(glob_, name)) {
    matched_.insert(glob_);
  } else if (glob_.find('{') != std::string::npos) {
    std::int64_t tried = 0;
    const auto keep = [&](const std::string& choice) {
      matched_.insert(choice);
      return false;
    };
    find_matching_choice(glob_, name, keep, tried);
  }
  return matched_.size() > known;
}

std::optional<std::string> GlobChoices::first_unmatched(const Excuse& has_excuse) const {
  if (matched_.contains(glob_)) {
    return std::nullopt;
  }
  // Those that matched have been paid for, so only repeated and excused ones count to the limit.
  std::int64_t tried = -std::ssize(matched_);
  return find_choice(glob_, [&](const std::string& choice) {
    require_within(kBraceChoiceLimit, ++tried);
    return !matched_.contains(choice) && !(has_excuse && has_excuse(choice));
  });
}

std::optional<std::vector<std::string>> expand_braces(const std::string& glob, std::size_t most) {
  std::vector<std::string> expanded;
  std::vector<std::string> pending{glob};
  for (std::size_t tried = 0; !pending.empty(); ++tried) {
    // A tree whose nodes all branch has fewer than twice as many of them as leaves.
    if (expanded.size() + pending.size() > most || tried > 2 * most) {
      return std::nullopt;
    }
    std::string next = std::move(pending.back());
    pending.pop_back();
    if (const std::optional<BraceGroup> group = first_brace_group(next)) {
      for (const std::string& choice :
           group->range ? choices_covering(*group->range) : group->choices) {
        pending.push_back(group->replaced_in(next, choice));
      }
    } else {
      expanded.push_back(std::move(next));
    }
  }
  return expanded;
}

bool matches_one_of(std::string_view globs, const std::string& name) {
  const auto may_match = [](char wanted, char letter) {
    return wanted == letter || wanted == '*' || wanted == '?' || wanted == '[' || wanted == ']';
  };
  while (!globs.empty() && !name.empty()) {
    const std::string_view glob = globs.substr(0, globs.find(' '));
    globs.remove_prefix(std::min(glob.size() + 1, globs.size()));
    // Most differ in the first or the last letter, which is far cheaper to see.
    if (may_match(glob.front(), name.front()) && may_match(glob.back(), name.back()) &&
        matches_without_braces(std::string(glob), name)) {
      return true;
    }
  }
  return false;
}

bool picks_name(const std::string& pattern, const std::string& name) {
  return pattern == name || glob_matches(pattern, name);
}

bool glob_may_match_after(const std::string& glob, const std::string& prefix) {
  const std::string literal = glob.substr(0, glob.find_first_of("*?[{\\"));
  return literal.starts_with(prefix) || (literal != glob && prefix.starts_with(literal));
}

bool is_glob(std::string_view text) {
  return text.find_first_of("*?[{\\") != std::string_view::npos;
}

std::string escape_glob(std::string_view name) {
  std::string glob;
  for (const char letter : name) {
    glob += is_glob({&letter, 1}) ? "\\" : "";
    glob += letter;
  }
  return glob;
}

std::vector<std::string> nearest_names(std::string_view wanted,
                                       const std::vector<std::string>& names) {
  struct Candidate {
    std::size_t distance;
    std::size_t position;
    auto operator<=>(const Candidate&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  std::string target = name_tail(wanted);
  std::erase(target, '*');
  std::vector<Candidate> candidates;
  for (std::size_t position = 0; position < names.size(); ++position) {
    const std::string name = name_tail(names[position]);
    // A name that contains the wanted one most likely lacks only its prefix.
    const bool contains = name.find(target) != std::string::npos;
    candidates.push_back({contains ? 0 : edit_distance(target, name), position});
  }
  const auto end = candidates.begin() + std::min<std::ptrdiff_t>(3, std::ssize(candidates));
  std::partial_sort(candidates.begin(), end, candidates.end());
  std::vector<std::string> nearest;
  std::for_each(candidates.begin(), end,
                [&](const Candidate& candidate) { nearest.push_back(names[candidate.position]); });
  return nearest;
}

std::optional<std::string> likely_meant(std::string_view typed,
                                        const std::vector<std::string>& names) {
  const std::string word = name_tail(typed);
  for (const std::string& name : nearest_names(typed, names)) {
    const std::size_t shorter = std::min(word.size(), name.size());
    const bool is_part = shorter >= 3 && (name.find(word) != std::string::npos ||
                                          word.find(name) != std::string::npos);
    if (is_part || edit_distance(word, name_tail(name)) <= std::min<std::size_t>(shorter / 2, 2)) {
      return name;
    }
  }
  return std::nullopt;
}

std::string join_name(std::string_view parent, std::string_view child) {
  std::string name(parent);
  name += parent.empty() || child.empty() ? "" : ".";
  return name += child;
}

}  // namespace tenspect
