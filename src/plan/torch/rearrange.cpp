#include <algorithm>
#include <cctype>
#include <map>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

constexpr std::string_view kPatternEllipsis = "...";

/// The elementary axes that make up one axis of the tensor; none for "1" and "()".
struct AxisGroup {
  std::vector<std::string> names;
  bool has_brackets = false;
};
using PatternSide = std::vector<AxisGroup>;
using AxisExtents = std::map<std::string, std::int64_t>;

void require_axis_name(std::string_view word) {
  const bool is_name = std::all_of(word.begin(), word.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
  });
  if (word != kPatternEllipsis && (!is_name || (word.front() >= '0' && word.front() <= '9'))) {
    fail("'{}' in the pattern is not an axis name, 1 or '...'", excerpt(word));
  }
}

PatternSide parse_pattern_side(std::string_view text) {
  std::string spaced;
  for (const char letter : text) {
    const bool is_bracket = letter == '(' || letter == ')';
    spaced += is_bracket ? std::string{' ', letter, ' '}
                         : std::string{letter == '\n' || letter == '\t' ? ' ' : letter};
  }
  PatternSide side;
  bool is_open = false;
  for (std::string_view word : words_of(spaced)) {
    word = word == "\u2026" ? kPatternEllipsis : word;
    if (word == (is_open ? "(" : ")")) {
      fail("the pattern's brackets are nested, or do not match");
    }
    if (!is_open) {
      side.push_back({{}, word == "("});
    }
    if (word == "(" || word == ")") {
      is_open = word == "(";
    } else if (word != "1") {
      require_axis_name(word);
      side.back().names.emplace_back(word);
    }
  }
  if (is_open) {
    fail("a '(' in the pattern is never closed");
  }
  return side;
}

std::vector<std::string> names_in(const PatternSide& side) {
  std::vector<std::string> names;
  for (const AxisGroup& group : side) {
    names.insert(names.end(), group.names.begin(), group.names.end());
  }
  return names;
}

void require_once_in_both(const std::vector<std::string>& names,
                          const std::vector<std::string>& others) {
  require_within(kRankLimit, std::ssize(names));
  for (const std::string& name : names) {
    if (std::count(names.begin(), names.end(), name) > 1) {
      fail("axis '{}' is named twice on one side of the pattern", excerpt(name));
    }
    if (std::find(others.begin(), others.end(), name) == others.end()) {
      fail("axis '{}' is on only one side of the pattern; rearrange neither adds nor reduces axes",
           excerpt(name));
    }
  }
}

/// How many axes the ellipsis stands for.
std::size_t hidden_axis_count(const PatternSide& left, std::size_t rank) {
  const auto ellipsis = std::find_if(left.begin(), left.end(), [](const AxisGroup& group) {
    return std::find(group.names.begin(), group.names.end(), kPatternEllipsis) != group.names.end();
  });
  const bool has_ellipsis = ellipsis != left.end();
  if (has_ellipsis && ellipsis->has_brackets) {
    fail("'...' cannot be in brackets on the left of the pattern");
  }
  const std::size_t named = left.size() - (has_ellipsis ? 1 : 0);
  if (has_ellipsis ? named > rank : named != rank) {
    fail("the pattern's left side has {} axes, and the rank is {}", named, rank);
  }
  return rank - named;
}

PatternSide with_ellipsis_spelled_out(const PatternSide& side, std::size_t hidden_axes) {
  PatternSide spelled;
  for (const AxisGroup& group : side) {
    AxisGroup members;
    for (const std::string& name : group.names) {
      for (std::size_t axis = 0; axis < (name == kPatternEllipsis ? hidden_axes : 1); ++axis) {
        members.names.push_back(name == kPatternEllipsis ? name + std::to_string(axis) : name);
      }
    }
    if (group.has_brackets || group.names.empty()) {
      spelled.push_back(std::move(members));
      continue;
    }
    for (const std::string& name : members.names) {
      spelled.push_back({{name}});
    }
  }
  return spelled;
}

/// Adds the one extent of `group` that `extents` lacks, if there is one.
void infer_extent(const AxisGroup& group, std::int64_t extent, AxisExtents& extents) {
  std::int64_t known = 1;
  std::vector<std::string> unknown;
  for (const std::string& name : group.names) {
    if (const auto found = extents.find(name); found != extents.end()) {
      known = checked_multiply(known, found->second);
    } else {
      unknown.push_back(name);
    }
  }
  const std::string text = excerpt(joined(group.names, " "));
  if (unknown.size() > 1) {
    fail("cannot split {} into ({}) without more extents; add {}=N", extent, text,
         excerpt(unknown.front()));
  }
  if (unknown.empty() && known != extent) {
    fail("({}) has extent {}, and that axis has {}", text, known, extent);
  }
  if (!unknown.empty()) {
    if (known == 0 || extent % known != 0) {
      fail("cannot split {} into ({}): {} does not divide it", extent, text, known);
    }
    extents[unknown.front()] = extent / known;
  }
}

AxisExtents extents_of(const PatternSide& left, const OpCall& call) {
  const std::vector<std::string> names = names_in(left);
  AxisExtents extents;
  for (const auto& [name, value] : call.other_keywords()) {
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      fail("axis '{}' is not in the pattern", excerpt(name));
    }
    extents[name] = integer_of(value);
    if (extents[name] < 0) {
      fail("axis '{}' cannot have the extent {}", excerpt(name), extents[name]);
    }
  }
  for (std::size_t axis = 0; axis < left.size(); ++axis) {
    infer_extent(left[axis], call.shape()[axis], extents);
  }
  return extents;
}

bool is_elementary(const PatternSide& side) {
  return std::all_of(side.begin(), side.end(),
                     [](const AxisGroup& group) { return group.names.size() == 1; });
}

}  // namespace

/// As einops does it: a reshape that splits, a permutation, and a reshape that merges.
Moves rearrange(const OpCall& call) {
  const std::string pattern = call.text("pattern");
  const std::size_t arrow = pattern.find("->");
  if (arrow == std::string::npos) {
    fail("the pattern has no '->'");
  }
  PatternSide left = parse_pattern_side(std::string_view(pattern).substr(0, arrow));
  PatternSide right = parse_pattern_side(std::string_view(pattern).substr(arrow + 2));
  require_once_in_both(names_in(left), names_in(right));
  require_once_in_both(names_in(right), names_in(left));
  const std::size_t hidden_axes = hidden_axis_count(left, call.rank());
  left = with_ellipsis_spelled_out(left, hidden_axes);
  right = with_ellipsis_spelled_out(right, hidden_axes);
  const AxisExtents extents = extents_of(left, call);

  const std::vector<std::string> from = names_in(left);
  ReshapeMove split;
  for (const std::string& name : from) {
    split.shape.push_back(extents.at(name));
  }
  AxisOrder axes;
  ReshapeMove merge{{}, OnCopy::Allow, names_in(right)};
  for (const AxisGroup& group : right) {
    merge.shape.push_back(1);
    for (const std::string& name : group.names) {
      axes.push_back(std::find(from.begin(), from.end(), name) - from.begin());
      merge.shape.back() = checked_multiply(merge.shape.back(), extents.at(name));
    }
  }
  Moves moves{permuting(std::move(axes))};
  if (!is_elementary(left)) {
    moves.insert(moves.begin(), std::move(split));
  }
  if (!is_elementary(right)) {
    moves.emplace_back(std::move(merge));
  }
  return moves;
}

}  // namespace tenspect::op
