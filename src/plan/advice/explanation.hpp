#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/advice/lineage.hpp"
#include "plan/advice/seams.hpp"

namespace tenspect {

/// Why a step copies.
struct Explanation {
  /// What is copied. Within an op such as `rearrange`, this is not the step's input.
  Layout copied;
  /// Axes of `copied`.
  std::vector<Seam> blocking_axes;
  /// The failed equations and their causes.
  std::vector<std::string> sentences;
  /// The op that brought about the first of them; empty for an input, or if it always copies.
  std::optional<NodeId> cause;
  /// For a reshape.
  std::optional<Shape> nearest_view;
  /// The strides of the view that Burn's rules miss.
  std::optional<Strides> missed_view_strides;
  /// See `cures_for`.
  std::vector<std::string> cures;
};

/// Explains the last copy of `node`, which must have one.
[[nodiscard]] Explanation explain_copy(Lineage& lineage, NodeId node);

}  // namespace tenspect
