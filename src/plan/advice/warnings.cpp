#include "plan/advice/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "layout/overlap.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// A permutation of `from` that differs from `to` in unit axes at most. Axes of equal extent keep
/// their order, as height and width do from [224, 224, 3] to [3, 224, 224].
AxisOrder permutation_towards(const Shape& from, Shape to) {
  while (to.size() > from.size()) {
    to.erase(std::find(to.begin(), to.end(), 1));
  }
  to.insert(to.begin(), from.size() - to.size(), 1);
  AxisOrder unused = row_major_order(from.size());
  AxisOrder axes;
  for (const std::int64_t extent : to) {
    const auto match = std::find_if(unused.begin(), unused.end(),
                                    [&](std::size_t axis) { return from[axis] == extent; });
    axes.push_back(*match);
    unused.erase(match);
  }
  return axes;
}

std::optional<std::string> permutation_warning(const Lineage& lineage, NodeId id) {
  const Node& node = lineage.graph()[id];
  const Step& step = node.step;
  const Layout& from = lineage.graph()[node.inputs.front()].layout();
  const Shape& to = node.shape();
  // Where only unit axes move, reshaping and permuting agree.
  const Shape before = without_unit_axes(from.shape());
  const Shape after = without_unit_axes(to);
  if (step.kind != OpKind::Reshape || from.element_count() == 0 || before == after ||
      !std::is_permutation(after.begin(), after.end(), before.begin(), before.end())) {
    return std::nullopt;
  }
  const AxisOrder axes = permutation_towards(from.shape(), to);
  std::string advice = call_text(lineage.graph().rules() == Rules::NumPy ? "transpose" : "permute",
                                 Shape(axes.begin(), axes.end()));
  if (from.permuted(axes).shape() != to) {
    advice += "." + call_text("reshape", to);
  }
  return fmt::format(
      "{} does not move axes: it pours the elements of {} into {} in the same order. "
      "To move the axes, use {}.",
      step.text, list_text(from.shape()), list_text(to), advice);
}

std::optional<std::string> overlap_warning(const Lineage& lineage, NodeId id) {
  const Graph& graph = lineage.graph();
  const Node& node = graph[id];
  // Models expand all the time, only to read. The warning is for code that writes, or still may.
  if (lineage.is_only_computed_with(id)) {
    return std::nullopt;
  }
  const Overlap overlap = overlap_of(node.layout());
  if (overlap == Overlap::None) {
    return std::nullopt;
  }
  const Node& input = graph[node.inputs.front()];
  const bool is_inherited = overlap_of(input.layout()) != Overlap::None;
  if (is_inherited && input.action != Action::Create) {
    return std::nullopt;
  }
  return fmt::format(
      "{} gives a view whose elements {}overlap{}: a write to one can change others. "
      "Copy it before writing in place.",
      node.step.text, overlap == Overlap::Some ? "" : "may ",
      is_inherited ? ", like the input's" : "");
}

std::optional<std::string> contiguous_warning(const Lineage& lineage, NodeId id) {
  const Graph& graph = lineage.graph();
  const Node& node = graph[id];
  if (node.step.kind != OpKind::Contiguous || node.copies.empty()) {
    return std::nullopt;
  }
  // Plans the later ops without the copy, for as long as they are one chain.
  std::optional<std::string> warning;
  Placement without = graph[node.inputs.front()].placement;
  for (std::size_t length = 0; length < kLongestRun; ++length) {
    const std::span<const NodeId> readers = lineage.readers_of(id);
    // Any other reader may hand the order of axes on to a view that needs it as it is.
    if (std::all_of(readers.begin(), readers.end(),
                    [&](NodeId reader) { return graph[reader].stride_rule == "is row-major"; })) {
      return warning;
    }
    id = readers.front();
    const Node& later = graph[id];
    if (readers.size() > 1 || !later.is_layout_op() || later.step.has_move<RestrideMove>() ||
        later.step.has_move<RetypeMove>()) {
      return std::nullopt;
    }
    PlannedStep planned = plan_step(without, later.step, graph.rules());
    if (planned.copies.size() > later.copies.size()) {
      return std::nullopt;
    }
    if (!warning && later.step.has_move<ReshapeMove>()) {
      warning =
          planned.copies.empty()
              ? fmt::format(
                    "{} is not needed: without that copy, {} is still a view, with "
                    "strides {}.",
                    node.step.text, later.step.text, list_text(planned.result.layout.strides()))
              : fmt::format("{} is not needed: {} copies with it or without it.", node.step.text,
                            later.step.text);
    }
    without = std::move(planned.result);
  }
  return std::nullopt;
}

struct WarningRule {
  WarningKind kind;
  std::string_view name;
  std::optional<std::string> (*check)(const Lineage&, NodeId);
};

constexpr std::array<WarningRule, 3> kWarningRules{{
    {WarningKind::ReshapeIsNotPermute, "reshape_is_not_permute", permutation_warning},
    {WarningKind::Overlap, "overlap", overlap_warning},
    {WarningKind::NeedlessContiguous, "needless_contiguous", contiguous_warning},
}};

}  // namespace

std::string_view name_of(WarningKind kind) {
  return kWarningRules.at(static_cast<std::size_t>(kind)).name;
}

void add_warnings(const Lineage& lineage, NodeId node, std::vector<Warning>& warnings) {
  for (const WarningRule& rule : kWarningRules) {
    if (auto message = rule.check(lineage, node)) {
      warnings.push_back({rule.kind, node, std::move(*message)});
    }
  }
}

}  // namespace tenspect
