#include "plan/advice/lineage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "plan/advice/suggestions.hpp"
#include "plan/python/library/builtins.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

bool is_call_of_layer(const Node& node) {
  const std::string_view text = node.step.text;
  const std::string_view callee = text.substr(0, text.find_first_of("( ["));
  if (node.action == Action::Create || !text.substr(callee.size()).starts_with('(') ||
      text.find(')') != text.size() - 1) {
    return false;
  }
  return callee.starts_with("self.") ||
         (!callee.empty() && callee.find('.') == std::string_view::npos && callee != node.op &&
          !python::is_tensor_attribute(callee));
}

/// Whether the axes that are stepped along are stored in another order than row-major.
bool is_reordered(const Layout& layout) {
  auto outer = std::numeric_limits<std::uint64_t>::max();
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const auto stride = static_cast<std::uint64_t>(layout.strides()[axis]);
    const std::uint64_t distance = layout.strides()[axis] < 0 ? 0 - stride : stride;
    if (layout.shape()[axis] > 1 && distance != 0) {
      if (distance > outer) {
        return true;
      }
      outer = distance;
    }
  }
  return false;
}

}  // namespace

std::string op_text(const Node& node, std::size_t most_bytes) {
  return (is_call_of_layer(node) ? fmt::format("{} in ", node.op) : "") +
         excerpt(node.step.text, most_bytes);
}

Lineage::Lineage(const Graph& graph)
    : graph_(graph),
      readers_(graph.size()),
      feeds_computation_(graph.size()),
      last_writes_(graph.size()) {
  for (const Node& node : graph.nodes()) {
    const auto id = static_cast<NodeId>(before_writes_.size());
    const bool is_in_place = node.action == Action::Compute && node.storage != id;
    NodeId earlier = id;
    for (const NodeId input : node.inputs) {
      readers_[position_of(input)].push_back(id);
      if (is_in_place && graph[input].storage == node.storage &&
          graph[input].layout() == node.layout()) {
        earlier = before_writes(input);
      }
    }
    before_writes_.push_back(earlier);
    if (is_in_place) {
      last_writes_[position_of(node.storage)] = id;
    }
  }
  for (std::size_t position = graph.size(); position-- > 0;) {
    const Node& node = graph.nodes()[position];
    for (const NodeId input : node.inputs) {
      if (!node.is_layout_op() || feeds_computation_[position]) {
        feeds_computation_[position_of(input)] = true;
      }
    }
  }
}

bool Lineage::is_only_computed_with(NodeId id) const {
  return feeds_computation_[position_of(id)] && last_writes_[position_of(graph_[id].storage)] < id;
}

Run Lineage::run_to(NodeId id) const {
  Run run{id, {}};
  while (graph_[run.origin].is_layout_op() && run.nodes.size() < kLongestRun) {
    run.nodes.push_back(run.origin);
    run.origin = before_writes(graph_[run.origin].inputs.front());
  }
  std::reverse(run.nodes.begin(), run.nodes.end());
  return run;
}

Run Lineage::copy_free_run_to(NodeId id) const {
  Run run = run_to(id);
  const auto earlier_copy = std::find_if(run.nodes.rbegin() + 1, run.nodes.rend(),
                                         [&](NodeId each) { return !graph_[each].copies.empty(); });
  if (earlier_copy != run.nodes.rend()) {
    run.origin = *earlier_copy;
    run.nodes.erase(run.nodes.begin(), earlier_copy.base());
  }
  return run;
}

std::optional<PlannedStep> Lineage::replan_from_row_major(std::span<const NodeId> nodes) const {
  PlannedStep outcome;
  // Room for any `as_strided`, even after a view as bytes.
  outcome.result = {Layout::contiguous(graph_[graph_[nodes.front()].inputs.front()].shape()),
                    std::numeric_limits<std::int64_t>::max() / 16};
  try {
    for (const NodeId id : nodes) {
      outcome = plan_step(outcome.result, graph_[id].step, graph_.rules());
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return outcome;
}

bool Lineage::is_free_from(const Layout& input, std::span<const NodeId> nodes) const {
  Placement placement = Placement::of(input);
  return std::all_of(nodes.begin(), nodes.end(), [&](NodeId id) {
    const Step& step = graph_[id].step;
    if (step.has_move<RestrideMove>() || step.has_move<RetypeMove>()) {
      return false;
    }
    PlannedStep planned = plan_step(placement, step, graph_.rules());
    placement = std::move(planned.result);
    return planned.copies.empty();
  });
}

std::optional<Strides> Lineage::copy_free_strides(const Run& run) {
  const auto& [origin, nodes] = run;
  std::string question =
      list_text(graph_[origin].shape()) + list_text(graph_[origin].layout().strides());
  for (const NodeId id : nodes) {
    const Node& node = graph_[id];
    question += node.step.text + list_text(node.shape()) + list_text(node.layout().strides());
  }
  const auto [answer, is_new] = copy_free_strides_.try_emplace(std::move(question));
  if (is_new) {
    Chain chain{graph_[origin].placement, graph_.rules(), {}};
    for (const NodeId id : nodes) {
      chain.steps.push_back(graph_[id].step);
    }
    answer->second = copy_free_input_strides(chain);
  }
  return answer->second;
}

std::optional<NodeId> Lineage::source_of_order(NodeId id) {
  while (order_sources_.size() <= position_of(id)) {
    const auto next = static_cast<NodeId>(order_sources_.size());
    const Node& node = graph_[next];
    const auto carrier = std::find_if(node.inputs.begin(), node.inputs.end(), [&](NodeId input) {
      return is_reordered(graph_[input].layout());
    });
    bool is_source = carrier == node.inputs.end() || !is_reordered(node.layout());
    if (!is_source && node.is_layout_op()) {
      const auto alone = replan_from_row_major({&next, 1});
      is_source = !alone || is_reordered(alone->result.layout);
    }
    order_sources_.push_back(is_source ? next : order_sources_[position_of(*carrier)]);
  }
  const NodeId source = order_sources_[position_of(id)];
  return is_given(graph_[source]) ? std::nullopt : std::optional(source);
}

std::string Lineage::mention(NodeId id, NodeId subject) const {
  const Place& place = graph_[id].place;
  const Place& here = graph_[subject].place;
  const std::string text = op_text(graph_[id]);
  const bool is_same_file =
      place.file && here.file ? *place.file == *here.file : place.file == here.file;
  if (is_same_file && place.line != here.line && place.line != 0) {
    return fmt::format("{} on line {}", text, place.line);
  }
  return is_same_file || !place.file
             ? text
             : fmt::format("{} at {}:{}", text, file_name_of(*place.file), place.line);
}

}  // namespace tenspect
