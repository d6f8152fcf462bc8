#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/graph/graph.hpp"

namespace tenspect {

/// How many layout ops in a row advice looks through. Finding a cause takes time quadratic in this,
/// and real code has fewer than ten.
inline constexpr std::size_t kLongestRun = 32;

[[nodiscard]] constexpr std::size_t position_of(NodeId node) {
  return static_cast<std::size_t>(node);
}

/// The op as written, cut to `most_bytes`. The call of a layer also names the op, as it may run
/// many: "gelu in self.mlp(x)".
[[nodiscard]] std::string op_text(const Node& node, std::size_t most_bytes = 80);

/// Layout ops in a row, and the tensor that they start from.
struct Run {
  NodeId origin{};
  std::vector<NodeId> nodes;
};

/// Where the tensors of a finished graph come from, and what reads them.
class Lineage {
 public:
  explicit Lineage(const Graph& graph);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// Whether `node` is a tensor that the code was given.
  [[nodiscard]] static bool is_given(const Node& node) { return node.op == "input"; }

  /// In the order run.
  [[nodiscard]] std::span<const NodeId> readers_of(NodeId id) const {
    return readers_[position_of(id)];
  }
  /// Whether a computation reads `id` or a tensor that layout ops made of it, and nothing writes
  /// into its storage afterwards.
  [[nodiscard]] bool is_only_computed_with(NodeId id) const;

  /// The run that ends with the layout op `id`. Ops in place, which keep a layout, do not break it.
  [[nodiscard]] Run run_to(NodeId id) const;
  /// Its end, after the last op before `id` that copies.
  [[nodiscard]] Run copy_free_run_to(NodeId id) const;
  /// The last of `nodes`, had the input of the first been row-major. Empty if that is invalid.
  [[nodiscard]] std::optional<PlannedStep> replan_from_row_major(
      std::span<const NodeId> nodes) const;
  /// Whether `nodes` would give the same values, and none would copy, from `input`.
  [[nodiscard]] bool is_free_from(const Layout& input, std::span<const NodeId> nodes) const;
  /// Strides for the origin of `run` under which none of its ops copies.
  [[nodiscard]] std::optional<Strides> copy_free_strides(const Run& run);

  /// The op that took the axes of `id` out of row-major order, through any ops that only handed
  /// that order on. Empty if they were given that way.
  [[nodiscard]] std::optional<NodeId> source_of_order(NodeId id);

  /// The text of `id` in a sentence about `subject`, with its place if that is another.
  [[nodiscard]] std::string mention(NodeId id, NodeId subject) const;

 private:
  [[nodiscard]] NodeId before_writes(NodeId id) const { return before_writes_[position_of(id)]; }

  const Graph& graph_;
  std::vector<std::vector<NodeId>> readers_;
  /// For an op in place, the node that gave its target the layout; otherwise the node itself.
  std::vector<NodeId> before_writes_;
  std::vector<bool> feeds_computation_;
  /// By storage; `NodeId{}` if nothing writes in place.
  std::vector<NodeId> last_writes_;
  /// Filled as far as it has been asked for.
  std::vector<NodeId> order_sources_;
  /// The layers of a model ask the same question again.
  std::map<std::string, std::optional<Strides>> copy_free_strides_;
};

}  // namespace tenspect
