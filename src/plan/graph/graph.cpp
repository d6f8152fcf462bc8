#include "plan/graph/graph.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace tenspect {
namespace {

Action action_of(const PlannedStep& planned) {
  if (!planned.copies.empty()) {
    return planned.is_refused ? Action::Refused : Action::Recompute;
  }
  return std::holds_alternative<NoChange>(planned.action) ? Action::NoChange
                                                          : Action::UpdateStrides;
}

PlannedStep outcome_of(const Node& node) {
  PlannedStep planned{Recompute{}, node.placement, node.copies, node.action == Action::Refused};
  if (node.action == Action::NoChange) {
    planned.action = NoChange{};
  } else if (node.action == Action::UpdateStrides) {
    planned.action = UpdateStrides{node.layout().strides()};
  }
  return planned;
}

}  // namespace

std::string_view name_of(Action action) {
  constexpr std::array<std::string_view, 6> kNames{"Create",        "Compute",   "NoChange",
                                                   "UpdateStrides", "Recompute", "Refused"};
  return kNames.at(static_cast<std::size_t>(action));
}

NodeId Graph::add_input(std::string text, Placement placement, DType dtype) {
  Node node;
  node.op = "input";
  node.step.text = std::move(text);
  node.dtype = dtype;
  node.placement = std::move(placement);
  node.action = Action::Create;
  return add_result(std::move(node));
}

NodeId Graph::add_result(Node node) {
  node.storage = static_cast<NodeId>(size());
  return add(std::move(node));
}

NodeId Graph::add_in_place(Node node, NodeId target) {
  const Node& written = (*this)[target];
  node.dtype = written.dtype;
  node.placement = written.placement;
  node.storage = written.storage;
  return add(std::move(node));
}

NodeId Graph::add_layout_op(std::string_view op, NodeId input, Step step, Place place) {
  const Node& from = (*this)[input];
  PlannedStep planned = plan_step(from.placement, step, rules_);
  Node node;
  node.op = op;
  node.dtype = from.dtype;
  for (const Move& move : step.moves) {
    if (const auto* retype = std::get_if<RetypeMove>(&move)) {
      node.dtype = retype->to;
    }
  }
  node.step = std::move(step);
  node.place = std::move(place);
  node.inputs = {input};
  node.action = action_of(planned);
  node.placement = std::move(planned.result);
  node.copies = std::move(planned.copies);
  node.storage = node.copies.empty() ? from.storage : static_cast<NodeId>(size());
  return add(std::move(node));
}

Path Graph::path_to(NodeId id) const {
  Path path{id, {}, {}};
  while ((*this)[path.origin].is_layout_op()) {
    path.nodes.push_back(path.origin);
    path.origin = (*this)[path.origin].inputs.front();
  }
  std::reverse(path.nodes.begin(), path.nodes.end());
  path.planned.chain = {(*this)[path.origin].placement, rules_, {}};
  for (const NodeId taken : path.nodes) {
    path.planned.chain.steps.push_back((*this)[taken].step);
    path.planned.outcomes.push_back(outcome_of((*this)[taken]));
  }
  return path;
}

NodeId Graph::add(Node node) {
  require_within(kNodeLimit, std::ssize(nodes_) + 1);
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(size() - 1);
}

}  // namespace tenspect
