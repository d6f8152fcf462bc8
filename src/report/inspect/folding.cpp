#include "report/inspect/folding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kFoldedNumbers = 8;
constexpr std::size_t kRangesInAFold = 4;
constexpr std::size_t kWordsInAFold = 4;
constexpr std::size_t kRowsOnAScreen = 40;

struct FoldingRow {
  /// Text and numbers in turn, starting and ending with text. A number may be a folded set.
  std::vector<std::string> parts;
  const std::string* kind;
  std::vector<std::size_t> members;
};

std::vector<std::string> split_at_numbers(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<std::string> parts;
  std::size_t text_start = 0;
  for (std::size_t number = 0; number < kFoldedNumbers; ++number) {
    const std::size_t start = name.find_first_of(kDigits, text_start);
    if (start == std::string::npos) {
      break;
    }
    const std::size_t end = std::min(name.find_first_not_of(kDigits, start), name.size());
    parts.push_back(name.substr(text_start, start - text_start));
    parts.push_back(name.substr(start, end - start));
    text_start = end;
  }
  parts.push_back(name.substr(text_start));
  return parts;
}

/// Whether the number is a whole dotted part, as a list's index is.
bool is_list_index(const FoldingRow& row, std::size_t part) {
  const std::string& before = row.parts[part - 1];
  const std::string& after = row.parts[part + 1];
  return (before.empty() || before.ends_with('.') || before.ends_with('/')) &&
         (after.empty() || after.starts_with('.') || after.starts_with('/'));
}

std::string brace_list(const std::vector<std::string>& choices) {
  return choices.size() == 1 ? choices.front() : "{" + joined(choices, ",") + "}";
}

struct NumberedRow {
  std::int64_t number;
  std::size_t row;
};

class NameFolder {
 public:
  explicit NameFolder(const std::vector<FoldCandidate>& candidates) {
    for (const FoldCandidate& candidate : candidates) {
      rows_.push_back({split_at_numbers(candidate.name), &candidate.kind, {rows_.size()}});
    }
  }

  /// Numbers inside words fold only if at least `fewest_in_words` differ.
  void fold_all(std::size_t fewest_in_words) {
    for (std::size_t part = 1; part < 2 * kFoldedNumbers; part += 2) {
      for (std::vector<NumberedRow>& group : groups_differing_in(part)) {
        if (group.size() >= (is_list_index(rows_[group.front().row], part) ? 2 : fewest_in_words)) {
          fold_group(group, part);
        }
      }
      std::erase_if(rows_, [](const FoldingRow& row) { return row.members.empty(); });
    }
  }

  [[nodiscard]] std::size_t size() const { return rows_.size(); }

  [[nodiscard]] std::vector<Fold> folds() const {
    std::vector<Fold> folds;
    for (const FoldingRow& row : rows_) {
      folds.push_back({joined(row.parts, ""), row.members});
    }
    return folds;
  }

 private:
  [[nodiscard]] std::vector<std::vector<NumberedRow>> groups_differing_in(std::size_t part) const {
    std::unordered_map<std::string, std::size_t> places;
    std::vector<std::vector<NumberedRow>> groups;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      const FoldingRow& row = rows_[at];
      const auto number = part < row.parts.size() ? to_integer(row.parts[part]) : std::nullopt;
      if (!number || row.kind->empty()) {
        continue;
      }
      std::string key = *row.kind;
      for (std::size_t other = 0; other < row.parts.size(); ++other) {
        key.append(1, '\n').append(other == part ? "" : row.parts[other]);
      }
      const std::size_t place = places.emplace(std::move(key), groups.size()).first->second;
      groups.resize(places.size());
      groups[place].push_back({*number, at});
    }
    return groups;
  }

  /// How many of `group` rise evenly from its first, written to one width if that has zeros ahead.
  [[nodiscard]] std::size_t range_length(std::span<const NumberedRow> group,
                                         std::size_t part) const {
    const std::size_t width = rows_[group.front().row].parts[part].size();
    const std::int64_t step = group.size() > 1 ? group[1].number - group[0].number : 0;
    std::size_t length = 1;
    while (step > 0 && length < group.size() &&
           group[length].number - group[length - 1].number == step &&
           rows_[group[length].row].parts[part] ==
               fmt::format("{:0{}}", group[length].number, width)) {
      ++length;
    }
    return step > 1 && length < 3 ? 1 : length;
  }

  [[nodiscard]] std::string range_text(std::span<const NumberedRow> range, std::size_t part) const {
    const std::string& first = rows_[range.front().row].parts[part];
    if (range.size() == 1) {
      return first;
    }
    const std::int64_t step = range[1].number - range[0].number;
    return fmt::format("{{{}..{}{}}}", first, rows_[range.back().row].parts[part],
                       step == 1 ? "" : fmt::format("..{}", step));
  }

  void fold_group(std::span<NumberedRow> group, std::size_t part) {
    std::stable_sort(group.begin(), group.end(),
                     [](const NumberedRow& left, const NumberedRow& right) {
                       return left.number < right.number;
                     });
    while (!group.empty()) {
      std::vector<std::string> ranges;
      std::size_t taken = 0;
      while (taken < group.size() && ranges.size() < kRangesInAFold) {
        const std::size_t length = range_length(group.subspan(taken), part);
        ranges.push_back(range_text(group.subspan(taken, length), part));
        taken += length;
      }
      merge(group.first(taken)).parts[part] = brace_list(ranges);
      group = group.subspan(taken);
    }
  }

  /// Into the earliest of them.
  FoldingRow& merge(std::span<const NumberedRow> group) {
    std::size_t earliest = group.front().row;
    std::vector<std::size_t> members;
    for (const NumberedRow& each : group) {
      earliest = std::min(earliest, each.row);
      members.insert(members.end(), rows_[each.row].members.begin(), rows_[each.row].members.end());
      rows_[each.row].members.clear();
    }
    rows_[earliest].members = std::move(members);
    return rows_[earliest];
  }

  std::vector<FoldingRow> rows_;
};

/// Where the last dotted part starts, if it is a plain word; else 0.
std::size_t start_of_last_word(const std::string& name) {
  const auto before = std::find_if_not(name.rbegin(), name.rend(), [](unsigned char letter) {
    return std::isalpha(letter) != 0 || letter == '_';
  });
  const bool is_word = before != name.rbegin() && before != name.rend() && *before == '.';
  return is_word ? name.rend() - before : 0;
}

std::vector<Fold> with_last_words_folded(const std::vector<Fold>& folds,
                                         const std::vector<FoldCandidate>& candidates) {
  std::vector<Fold> stems;
  std::vector<std::vector<std::string>> words;
  std::unordered_map<std::string, std::size_t> places;
  for (const Fold& fold : folds) {
    const std::string& kind = candidates[fold.members.front()].kind;
    const std::size_t start = kind.empty() ? 0 : start_of_last_word(fold.name);
    const std::string stem = fold.name.substr(0, start);
    std::size_t& place =
        places.emplace(joined(std::array{kind, stem}, "\n"), stems.size()).first->second;
    if (start == 0 || place == stems.size() || words[place].size() == kWordsInAFold) {
      place = stems.size();
      stems.push_back({stem});
      words.emplace_back();
    }
    words[place].push_back(fold.name.substr(start));
    stems[place].members.insert(stems[place].members.end(), fold.members.begin(),
                                fold.members.end());
  }
  for (std::size_t place = 0; place < stems.size(); ++place) {
    stems[place].name += brace_list(words[place]);
  }
  return stems;
}

}  // namespace

std::vector<Fold> fold_names(const std::vector<FoldCandidate>& candidates, FoldReach reach) {
  NameFolder folder(candidates);
  folder.fold_all(4);
  if (folder.size() > kRowsOnAScreen) {
    folder.fold_all(2);
  }
  if (folder.size() > kRowsOnAScreen && reach == FoldReach::NumbersAndWords) {
    return with_last_words_folded(folder.folds(), candidates);
  }
  return folder.folds();
}

}  // namespace tenspect
