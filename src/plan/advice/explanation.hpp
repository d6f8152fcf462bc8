#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "plan/advice/seams.hpp"
#include "plan/graph/chain.hpp"

namespace tenspect {

/// Why a step copies.
struct Explanation {
  /// What is copied. Within an op such as `rearrange`, this is not the step's input.
  Layout copied;
  /// Axes of `copied`.
  std::vector<Seam> blocking_axes;
  /// The failed equations and their causes.
  std::vector<std::string> sentences;
  /// The step that brought about the first of them; empty for the input, or if it always copies.
  std::optional<std::size_t> cause;
  /// For a reshape.
  std::optional<Shape> nearest_view;
  /// The strides of the view that Burn's rules miss.
  std::optional<Strides> missed_view_strides;
};

/// Explains the last copy of `step`, which must have one.
[[nodiscard]] Explanation explain_copy(const PlannedChain& planned, std::size_t step);

}  // namespace tenspect
