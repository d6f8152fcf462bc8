#include "plan/graph/graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace tenspect {
namespace {

/// 8 MiB of doubles.
constexpr std::int64_t kMostKnownInAll = 256 * kMostKnownElements;

/// `value` after a cast to `dtype`; empty where it overflows, or where we do not round as it does.
std::optional<double> as_stored(double value, DType dtype) {
  if (dtype == DType::Float64) {
    return value;
  }
  if (dtype == DType::Float32) {
    return static_cast<float>(value);
  }
  if (dtype == DType::Bool) {
    return value != 0 ? 1 : 0;
  }
  const DTypeKind kind = kind_of(dtype);
  if (kind != DTypeKind::Signed && kind != DTypeKind::Unsigned) {
    return std::nullopt;
  }
  // A double holds every integer below 2^53.
  const auto bits = static_cast<int>(packed_bytes(dtype, 8)) - (kind == DTypeKind::Signed ? 1 : 0);
  const double bound = std::ldexp(1, std::min(bits, 53));
  const bool fits = std::abs(value) < bound && (value >= 0 || kind == DTypeKind::Signed);
  return fits ? std::optional(std::trunc(value)) : std::nullopt;
}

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

std::vector<std::size_t> positions_of(const Layout& layout) {
  std::vector<std::size_t> positions(static_cast<std::size_t>(layout.element_count()));
  Index index(layout.rank());
  std::int64_t position = layout.offset();
  for (std::size_t& each : positions) {
    each = static_cast<std::size_t>(position);
    for (std::size_t axis = layout.rank(); axis-- > 0;) {
      if (++index[axis] < layout.shape()[axis]) {
        position += layout.strides()[axis];
        break;
      }
      position -= (index[axis] - 1) * layout.strides()[axis];
      index[axis] = 0;
    }
  }
  return positions;
}

Values gathered(const Values& stored, const Layout& layout) {
  Values values;
  for (const std::size_t position : positions_of(layout)) {
    values.push_back(stored.at(position));
  }
  return values;
}

NodeId Graph::add_input(std::string text, Placement placement, DType dtype) {
  Node node;
  node.op = "input";
  node.library = rules_ == Rules::NumPy ? Library::NumPy : Library::Torch;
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

NodeId Graph::add_layout_op(std::string_view op, NodeId input, Step step, Place place,
                            Library library) {
  const Node& from = (*this)[input];
  PlannedStep planned = plan_step(from.placement, step, rules_);
  Node node;
  node.op = op;
  node.library = library;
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
  const NodeId id = add(std::move(node));
  const Node& added = (*this)[id];
  if (added.storage == id && added.dtype == from.dtype && has_values(input) &&
      added.placement.storage_elements <= kMostKnownElements) {
    Values stored = stored_values_.at(from.storage);
    for (const PlannedCopy& copy : added.copies) {
      stored = gathered(stored, copy.source);
    }
    set_values(id, gathered(stored, added.layout()));
  }
  return id;
}

void Graph::truncate(std::size_t count) {
  while (size() > count) {
    const auto last = static_cast<NodeId>(size() - 1);
    if (nodes_.back().storage == last) {
      forget_values(last);
    }
    nodes_.pop_back();
  }
}

void Graph::relabel_from(std::size_t count, const std::string& text, const Place& place) {
  for (std::size_t position = count; position < size(); ++position) {
    // A part of a split keeps its index.
    std::string& own = nodes_[position].step.text;
    own.replace(0, own.ends_with(']') ? own.rfind('[') : own.size(), text);
    nodes_[position].place = place;
  }
}

bool Graph::has_values(NodeId id) const {
  const Node& node = (*this)[id];
  return stored_values_.contains(node.storage) && node.dtype == (*this)[node.storage].dtype &&
         node.layout().element_count() <= kMostKnownElements;
}

std::optional<Values> Graph::values_of(NodeId id) const {
  if (!has_values(id)) {
    return std::nullopt;
  }
  return gathered(stored_values_.at((*this)[id].storage), (*this)[id].layout());
}

void Graph::set_values(NodeId id, const Values& values) {
  const Node& node = (*this)[id];
  const std::int64_t count = node.placement.storage_elements;
  const bool is_new = !stored_values_.contains(node.storage);
  const bool fits = count <= kMostKnownElements && stored_value_count_ + count <= kMostKnownInAll;
  const bool fills_storage = std::ssize(values) == count && is_dense(node.layout());
  if (node.dtype != (*this)[node.storage].dtype || (is_new && !(fits && fills_storage))) {
    forget_values(id);
    return;
  }
  Values& stored = stored_values_[node.storage];
  if (is_new) {
    stored.resize(values.size());
    stored_value_count_ += count;
  }
  const std::vector<std::size_t> positions = positions_of(node.layout());
  std::vector<bool> is_written(stored.size());
  for (std::size_t place = 0; place < positions.size(); ++place) {
    const std::optional<double> value = as_stored(values.at(place), node.dtype);
    // Where positions repeat, which write wins is up to the library.
    if (!value || is_written.at(positions[place])) {
      forget_values(id);
      return;
    }
    is_written[positions[place]] = true;
    stored[positions[place]] = *value;
  }
}

void Graph::forget_values(NodeId id) {
  if (const auto found = stored_values_.find((*this)[id].storage); found != stored_values_.end()) {
    stored_value_count_ -= std::ssize(found->second);
    stored_values_.erase(found);
  }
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
