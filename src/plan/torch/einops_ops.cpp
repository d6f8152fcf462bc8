#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/torch/composites.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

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
  if (word != kPatternEllipsis && (!is_name || word.front() == '_' || word.back() == '_' ||
                                   (word.front() >= '0' && word.front() <= '9'))) {
    fail("'{}' in the pattern is not an axis name, a positive number or '...'", excerpt(word));
  }
}

/// A number other than 1 is an axis of its own, which gets a name here and its extent in `extents`.
PatternSide parse_pattern_side(std::string_view text, AxisExtents& extents) {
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
    } else if (const auto number = to_integer(word); number > 1) {
      side.back().names.push_back(fmt::format("{}#{}", *number, extents.size()));
      extents[side.back().names.back()] = *number;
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

bool holds(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void require_distinct(const std::vector<std::string>& names) {
  require_within(kRankLimit, std::ssize(names));
  for (const std::string& name : names) {
    if (std::count(names.begin(), names.end(), name) > 1) {
      fail("axis '{}' is named twice on one side of the pattern", excerpt(name));
    }
  }
}

void require_among(const std::vector<std::string>& names, const std::vector<std::string>& others,
                   std::string_view rule) {
  for (const std::string& name : names) {
    if (!holds(others, name)) {
      fail("axis '{}' is on only one side of the pattern; {}",
           excerpt(name.substr(0, name.find('#'))), rule);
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

bool is_elementary(const PatternSide& side) {
  return std::all_of(side.begin(), side.end(),
                     [](const AxisGroup& group) { return group.names.size() == 1; });
}

/// What einops makes of a pattern.
struct Recipe {
  /// A reshape that splits, and a permutation that puts the axes to reduce last.
  Moves before;
  std::size_t reduced_axes = 0;
  /// The axes that `repeat` adds, and a reshape that merges.
  Moves after;
};

Recipe recipe_of(const OpCall& call) {
  const std::string_view pattern = call.value("pattern").as_str();
  const std::size_t arrow = pattern.find("->");
  if (arrow == std::string_view::npos) {
    fail("the pattern has no '->'");
  }
  AxisExtents extents;
  PatternSide left = parse_pattern_side(pattern.substr(0, arrow), extents);
  PatternSide right = parse_pattern_side(pattern.substr(arrow + 2), extents);
  require_distinct(names_in(left));
  require_distinct(names_in(right));
  if (call.name() != "reduce") {
    require_among(names_in(left), names_in(right), "only reduce removes axes");
  }
  if (call.name() != "repeat" || holds(names_in(right), "...")) {
    require_among(call.name() == "repeat" ? std::vector<std::string>{"..."} : names_in(right),
                  names_in(left), "only repeat adds axes, and only named ones");
  }
  const std::size_t hidden_axes = hidden_axis_count(left, call.rank());
  left = with_ellipsis_spelled_out(left, hidden_axes);
  right = with_ellipsis_spelled_out(right, hidden_axes);
  const std::vector<std::string> from = names_in(left);
  const std::vector<std::string> onto = names_in(right);
  for (const Argument& argument : call.arguments()) {
    if (const std::string name(argument.name); argument.is_extra) {
      if (!holds(from, name) && !holds(onto, name)) {
        fail("axis '{}' is not in the pattern", excerpt(name));
      }
      extents[name] = call.integer_of(argument.value);
    }
  }
  for (std::size_t axis = 0; axis < left.size(); ++axis) {
    infer_extent(left[axis], call.shape()[axis], extents);
  }
  const auto extents_of = [&](const std::vector<std::string>& names) {
    Shape shape;
    for (const std::string& name : names) {
      if (!extents.contains(name)) {
        fail("the new axis '{0}' needs an extent; add {0}=N", excerpt(name));
      }
      shape.push_back(extents.at(name));
    }
    return shape;
  };

  Recipe recipe;
  if (!is_elementary(left)) {
    recipe.before.emplace_back(
        ReshapeMove{resolve_shape(extents_of(from), element_count_of(call.shape()))});
  }
  AxisOrder order;
  AxisOrder added;
  for (std::size_t place = 0; place < onto.size(); ++place) {
    const auto found = std::find(from.begin(), from.end(), onto[place]);
    (found == from.end() ? added : order)
        .push_back(found == from.end() ? place : static_cast<std::size_t>(found - from.begin()));
  }
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (!holds(onto, from[axis])) {
      order.push_back(axis);
      ++recipe.reduced_axes;
    }
  }
  recipe.before.emplace_back(permuting(std::move(order)));
  Shape grown = extents_of(onto);
  if (!added.empty()) {
    if (!call.is_numpy()) {
      // `expand` leaves a new unit axis as it is for -1.
      std::replace(grown.begin(), grown.end(), std::int64_t{-1}, std::int64_t{1});
    }
    recipe.after = {unsqueezing(added), expanding(grown)};
    if (call.is_numpy()) {
      const bool grows = std::any_of(added.begin(), added.end(),
                                     [&](std::size_t axis) { return grown[axis] != 1; });
      recipe.after.emplace_back(
          CopyMove{grows ? row_major_like : numpy_kept, "On a NumPy array, repeat always copies."});
    }
  }
  if (!is_elementary(right)) {
    ReshapeMove merge{{}, OnCopy::Allow, onto};
    for (const AxisGroup& group : right) {
      const Shape members = extents_of(group.names);
      merge.shape.push_back(members == Shape{-1} ? -1 : element_count_of(members));
    }
    if (std::find(merge.shape.begin(), merge.shape.end(), -1) != merge.shape.end()) {
      merge.shape = resolve_shape(merge.shape, element_count_of(grown));
    }
    recipe.after.emplace_back(std::move(merge));
  }
  return recipe;
}

Value reduced_by(const OpCall& call, Recipe recipe) {
  const std::string_view reduction = call.word("reduction");
  constexpr auto kReductions =
      std::to_array<std::string_view>({"min", "max", "sum", "mean", "prod", "any", "all"});
  if (std::find(kReductions.begin(), kReductions.end(), reduction) == kReductions.end()) {
    fail("unknown reduction '{}'", excerpt(reduction));
  }
  Value tensor = call.emit(OpKind::Reorder, std::move(recipe.before));
  std::vector<std::int64_t> axes(recipe.reduced_axes);
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  if (!axes.empty()) {
    // PyTorch's `min`, `max` and `prod` take no tuple, and `amin` has the layout that they would
    // give.
    const bool is_single = !call.is_numpy() && (reduction.starts_with("mi") || reduction == "max" ||
                                                reduction == "prod");
    const std::string_view name = is_single ? (reduction == "prod" ? "sum" : "amin") : reduction;
    tensor = call.apply(fmt::format("{}.{}", call.is_numpy() ? "numpy" : "torch", name),
                        {tensor, call.heap().int_tuple(axes)});
  }
  return call.emit_on(tensor, OpKind::Reshape, std::move(recipe.after));
}

/// `rearrange`, `repeat` and `reduce`.
Value apply_pattern(const OpCall& call) {
  if (call.self().is(Kind::List)) {
    std::vector<python::Keyword> keywords;
    for (const Argument& argument : call.arguments()) {
      keywords.push_back({argument.name, argument.value});
    }
    keywords.front().value =
        call.apply(call.is_numpy() ? "numpy.stack" : "torch.stack", {call.self()});
    return call.apply(fmt::format("einops.{}", call.name()), {}, std::move(keywords));
  }
  Recipe recipe = recipe_of(call);
  if (recipe.reduced_axes > 0) {
    return folded(call, "is that of its reduction", Following::Layouts,
                  [&] { return reduced_by(call, std::move(recipe)); });
  }
  recipe.before.insert(recipe.before.end(), recipe.after.begin(), recipe.after.end());
  return call.emit(call.name() == "repeat" ? OpKind::Broadcast : OpKind::Reorder,
                   std::move(recipe.before));
}

// clang-format off
constexpr auto kEinopsOps = std::to_array<Op>({
  {"einops: rearrange repeat", "tensor pattern **",
   Procedure{apply_pattern, "is a view, unless the axes that it merges cannot be"}},
  {"einops: reduce", "tensor pattern reduction **", Procedure{apply_pattern, "is that of its reduction"}},
  {"einops: pack", "tensors pattern", Composite{R"(
before, after = pattern.split().index('*'), pattern.split()[::-1].index('*')
for x in tensors:
  if x.ndim < before + after:
    raise ValueError(f"'{pattern}' needs rank {before + after} or more, not shape {list(x.shape)}")
flat = [x.reshape((*x.shape[:before], -1, *x.shape[x.ndim - after:])) for x in tensors]
return library.concatenate(flat, before), [x.shape[before:x.ndim - after] for x in tensors])",
   "is that of cat"}},
  {"einops: unpack", "tensor packed_shapes pattern", Shorthand{R"(
dim = pattern.split().index('*')
if tensor.ndim != len(pattern.split()):
  raise ValueError(f"'{pattern}' does not fit shape {list(tensor.shape)}")
lengths = [-1 if -1 in shape else math.prod(shape) for shape in packed_shapes]
if lengths.count(-1) > 1:
  raise ValueError('only one packed shape can hold -1')
parts, start = [], 0
for i, shape in enumerate(packed_shapes):
  takes_rest = lengths[i] == -1 or i == len(lengths) - 1
  stop = tensor.shape[dim] - sum(lengths[i + 1:]) if takes_rest else start + lengths[i]
  part = tensor[(slice(None),) * dim + (slice(start, stop),)]
  parts.append(part.reshape((*tensor.shape[:dim], *shape, *tensor.shape[dim + 1:])))
  start = stop
return parts)"}},
  {"einops: einsum", "...operands", Shorthand{R"(
letters = {'...': '...'}
def spelled(term):
  for word in term.split():
    if word not in letters:
      letters[word] = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'[len(letters) - 1]
  return ''.join([letters[word] for word in term.split()])
left, right = operands[-1].split('->')
inputs = ','.join([spelled(term) for term in left.split(',')])
return library.einsum(inputs + '->' + spelled(right), *operands[:-1]))"}},
  {"einops: parse_shape", "tensor|x pattern", Composite{R"(
names = pattern.split()
if '...' in names:
  at = names.index('...')
  names[at:at + 1] = ['_'] * (tensor.ndim - len(names) + 1)
if len(names) != tensor.ndim:
  raise ValueError(f"'{pattern}' does not fit shape {list(tensor.shape)}")
return {key: n for key, n in zip(names, tensor.shape) if key != '_' and not key.isdigit()})",
   "is a dict of extents"}},
});
// clang-format on

}  // namespace

std::span<const Op> einops_ops() { return kEinopsOps; }

}  // namespace tenspect::op
