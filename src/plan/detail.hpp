#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "plan/advice/explanation.hpp"
#include "plan/advice/warnings.hpp"
#include "plan/copy_sites.hpp"
#include "plan/graph/graph.hpp"
#include "plan/source_files.hpp"
#include "tenspect/plan.hpp"

namespace tenspect {

/// Each is explained by planning the ops before it again.
inline constexpr Limit kCopyLimit{"copies in a plan", 10'000};

struct PlanStep {
  NodeId node{};
  std::int64_t bytes_copied = 0;
  /// For an op that copies or is refused.
  std::unique_ptr<const Explanation> explanation;
};

struct Plan::Detail {
  Graph graph;
  std::optional<Tensor> input;
  SourceFiles files;

  /// The layout ops, and the computations that lead to one or to a result, in the order run.
  /// Parts of a split that nothing uses are left out, and so is the initialisation of weights.
  std::vector<PlanStep> steps;
  /// The first result or, if that is unknown, the last tensor planned.
  NodeId outcome{};
  bool is_outcome_known = false;
  /// The tensor given or created that `outcome` comes from, by each op's newest operand: weights
  /// are made before the data.
  NodeId start{};
  /// `Recompute` if any op copies, else `Compute` if one that leads to `outcome` computes.
  Action action = Action::NoChange;
  std::int64_t bytes_copied = 0;
  /// Set only if something copies, and nothing would with these.
  std::optional<Strides> copy_free_input_strides;
  /// The first op that copies and does not lead to `outcome`.
  std::optional<NodeId> side_copy;
  CopySites copy_sites;
  std::vector<Warning> warnings;

  /// In `steps`; empty for a node that is no step.
  [[nodiscard]] std::optional<std::size_t> index_of(NodeId node) const;
};

/// The integers of a shape or strides, in any form that `parse_integers` reads, or with names and
/// arithmetic.
[[nodiscard]] std::vector<std::int64_t> evaluate_integers(
    std::string_view text, const std::vector<Definition>& definitions);

/// Whether every value of the input is in what `carry_out` gives.
[[nodiscard]] bool keeps_every_value(const Plan& plan);

}  // namespace tenspect
