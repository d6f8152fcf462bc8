#include "report/diff/match_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "commands/match/numbered_name.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// Lines that differ only in their names' numbers become one, with "*" for the numbers that vary.
class FoldedLines {
 public:
  struct Line {
    std::vector<std::string> names;
    std::string rest;
    std::int64_t count = 0;
  };

  void add(const std::vector<std::string>& names, const std::string& rest) {
    std::string key = rest;
    for (const std::string& name : names) {
      key += '\n' + match::NumberedName(name).skeleton();
    }
    const auto [entry, is_new] = positions_.emplace(std::move(key), groups_.size());
    if (is_new) {
      groups_.push_back({{names, rest}, std::vector<std::vector<std::size_t>>(names.size())});
    }
    Group& group = groups_[entry->second];
    ++group.line.count;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::vector<std::string> first = match::NumberedName(group.line.names[i]).numbers();
      const std::vector<std::string> numbers = match::NumberedName(names[i]).numbers();
      std::vector<std::size_t>& varying = group.varying[i];
      for (std::size_t place = 0; place < std::min(first.size(), numbers.size()); ++place) {
        if (first[place] != numbers[place] &&
            std::find(varying.begin(), varying.end(), place) == varying.end()) {
          varying.push_back(place);
        }
      }
    }
  }

  [[nodiscard]] std::vector<Line> lines() const {
    std::vector<Line> folded;
    for (const Group& group : groups_) {
      Line& line = folded.emplace_back(group.line);
      for (std::size_t i = 0; i < line.names.size(); ++i) {
        line.names[i] = printable(match::NumberedName(line.names[i]).with(group.varying[i], "*"));
      }
    }
    return folded;
  }

 private:
  struct Group {
    Line line;
    std::vector<std::vector<std::size_t>> varying;
  };

  std::vector<Group> groups_;
  std::map<std::string, std::size_t> positions_;
};

void write_rules(const TextOutput& out, const TensorMap& map) {
  FoldedLines folded;
  for (const MapRule& rule : map.rules) {
    if (!rule.from.empty() && rule.to &&
        (rule.from != std::vector{*rule.to} || !rule.ops.empty())) {
      std::vector<std::string> names = rule.from;
      names.push_back(*rule.to);
      folded.add(names, rule.ops);
    }
  }
  const std::vector<FoldedLines::Line> lines = folded.lines();
  if (lines.empty()) {
    return;
  }
  const bool has_ops = std::any_of(
      lines.begin(), lines.end(), [](const FoldedLines::Line& line) { return !line.rest.empty(); });
  Table table({{"EXPECTED"}, {"ACTUAL"}, {has_ops ? "ops" : ""}});
  for (const FoldedLines::Line& line : lines) {
    constexpr std::size_t kMostSourcesShown = 4;
    const std::size_t sources = line.names.size() - 1;
    table.add_row({line.names.front(), line.names.back(), printable(excerpt(line.rest, 400))});
    for (std::size_t i = 1; i < std::min(sources, kMostSourcesShown); ++i) {
      const bool is_cut = i + 1 == kMostSourcesShown && sources > kMostSourcesShown;
      table.add_row(
          {is_cut ? fmt::format("+ {} more", count_text(static_cast<std::int64_t>(sources - i)))
                  : "+ " + line.names[i]});
    }
  }
  table.write(out);
  out.line();
}

template <class Picks>
bool write_list(const TextOutput& out, const DiffResult& result, std::string_view title,
                const Picks& picks) {
  FoldedLines folded;
  for (const TensorDiff& tensor : result.tensors) {
    if (tensor.passes && picks(tensor)) {
      folded.add(tensor.conversion ? std::vector{tensor.name, tensor.conversion->to}
                                   : std::vector{tensor.name},
                 "");
    }
  }
  const std::vector<FoldedLines::Line> lines = folded.lines();
  if (!lines.empty()) {
    out.line(out.style.painted(Tone::Warning, title));
  }
  for (const FoldedLines::Line& line : lines) {
    out.line(fmt::format("  {}{}", joined(line.names, " -> "),
                         line.count > 1 ? " (" + count_text(line.count, "tensor") + ")" : ""));
  }
  return !lines.empty();
}

}  // namespace

void write_matching(const TextOutput& out, const DiffResult& result) {
  write_rules(out, *result.rules);
  const auto with = [](Certainty certainty) {
    return [certainty](const TensorDiff& tensor) {
      return tensor.conversion && tensor.conversion->certainty == certainty;
    };
  };
  bool has_list = write_list(
      out, result, "Tied to another tensor, whose partner they share:", with(Certainty::Tied));
  has_list |=
      write_list(out, result, "Found, but ambiguous, since other tensors have the same values:",
                 with(Certainty::Ambiguous));
  has_list |= write_list(out, result, "Only in ACTUAL:", [](const TensorDiff& tensor) {
    return tensor.status == DiffStatus::Extra;
  });
  if (has_list) {
    out.line();
  }
}

std::optional<std::string> breach_text(const TensorDiff& tensor) {
  if (!tensor.conversion) {
    return std::nullopt;
  }
  const AppliedRule& rule = *tensor.conversion;
  if (rule.is_partly_missing) {
    return fmt::format("only a part of it is in ACTUAL, such as {} in {}", printable(rule.ops),
                       printable(rule.to));
  }
  if (!rule.found) {
    return tensor.actual ? std::nullopt
                         : std::optional(fmt::format("only in EXPECTED: its rule gives {}",
                                                     printable(rule.to)));
  }
  const FoundElsewhere& found = *rule.found;
  const auto ops_text = [](const std::string& ops) {
    return ops.empty() ? std::string("x") : printable(ops);
  };
  std::string text = "breaks its family's rule: its values are";
  if (found.place) {
    text += fmt::format(" item {} of", *found.place);
  }
  if (found.name != rule.to) {
    return fmt::format("{}{} {}, not {}", text, found.place ? "" : " in", printable(found.name),
                       printable(rule.to));
  }
  return found.ops == rule.ops
             ? fmt::format("{} {}, out of order", text, printable(found.name))
             : fmt::format("{} {}, not {}", text, ops_text(found.ops), ops_text(rule.ops));
}

}  // namespace tenspect
