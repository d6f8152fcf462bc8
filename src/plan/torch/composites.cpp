#include "plan/torch/composites.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/torch/op_call.hpp"

namespace tenspect::op {
namespace {

/// The row's number follows.
constexpr std::string_view kBodyPath = "torch._op_";

const std::vector<const Op*>& numbered_rows() {
  static const auto rows = [] {
    std::vector<const Op*> all;
    for (const OpGroup& group : op_groups()) {
      for (const Op& op : group.ops) {
        all.push_back(&op);
      }
    }
    return all;
  }();
  return rows;
}

}  // namespace

Value run_body(const OpCall& call, const Op& op) {
  std::vector<Value> values{call.heap().str(std::string(call.name())),
                            call.python().resolve(call.is_numpy() ? "numpy" : "torch")};
  for (const Argument& argument : call.arguments()) {
    if (!argument.is_extra) {
      values.push_back(argument.value);
    }
  }
  const std::vector<const Op*>& rows = numbered_rows();
  const auto number = std::find(rows.begin(), rows.end(), &op) - rows.begin();
  return call.apply(fmt::format("{}{}", kBodyPath, number), std::move(values));
}

std::string body_definition(std::string_view path) {
  const auto number =
      path.starts_with(kBodyPath) ? to_integer(path.substr(kBodyPath.size())) : std::nullopt;
  if (!number || *number < 0 || *number >= std::ssize(numbered_rows())) {
    return {};
  }
  const Op& op = *numbered_rows()[static_cast<std::size_t>(*number)];
  const auto* composite = std::get_if<Composite>(&op.rule);
  const auto* shorthand = std::get_if<Shorthand>(&op.rule);
  if (composite == nullptr && shorthand == nullptr) {
    return {};
  }
  const std::string_view body = composite != nullptr ? composite->body : shorthand->body;
  const bool is_expression = body.find('\n') == std::string_view::npos;
  return fmt::format("def _op_{}(name, library, {}):\n{}", *number,
                     fmt::join(parameter_names(op), ", "),
                     indented(is_expression ? fmt::format("return {}", body) : body, 2));
}

Value folded(const OpCall& call, std::string_view stride_rule, Following following,
             const std::function<Value()>& work) {
  Graph& graph = call.graph();
  const auto first_new = static_cast<NodeId>(graph.size());
  const auto drop_new_nodes = [&] { graph.truncate(static_cast<std::size_t>(first_new)); };
  Value result;
  try {
    result = work();
    for (auto id = static_cast<std::size_t>(first_new); id < graph.size(); ++id) {
      if (graph.nodes()[id].action == Action::Refused) {
        fail("it takes a view that its input's strides do not allow; call contiguous() first");
      }
    }
  } catch (...) {
    drop_new_nodes();
    throw;
  }
  if (result.is_unknown()) {
    drop_new_nodes();
    throw python::Undecided{result};
  }
  std::vector<std::pair<Value, Computed>> made;
  bool views_argument = false;
  for_each_leaf(result, [&](Value leaf) {
    if (leaf.is_tensor() && leaf.as_node() >= first_new) {
      const Node& node = graph[leaf.as_node()];
      views_argument = views_argument || node.storage < first_new;
      made.emplace_back(
          leaf,
          Computed{node.layout(), node.dtype, stride_rule,
                   following == Following::Layouts ? std::nullopt : graph.values_of(leaf.as_node()),
                   0, node.placement.storage_elements});
    }
  });
  if (views_argument) {
    return result;
  }
  drop_new_nodes();
  for (const auto& [tensor, computed] : made) {
    const Value added = call.emit(computed);
    if (tensor.is_same(result)) {
      return added;
    }
    tensor.as<python::TensorObject>().node = added.as_node();
  }
  return result;
}

std::string indented(std::string_view lines, std::size_t depth) {
  std::string text;
  for (const std::string_view line : words_of(lines, '\n')) {
    text += fmt::format("{:{}}{}\n", "", depth, line);
  }
  return text;
}

}  // namespace tenspect::op
