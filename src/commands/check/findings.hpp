#pragma once

#include <span>
#include <vector>

#include "commands/check/spec.hpp"
#include "commands/parts/share.hpp"
#include "tenspect/check.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

struct CheckPlan {
  /// For every tensor.
  CheckRules common;
  /// For each file on its own.
  Spec spec;
  Selection selection;
  /// For each batch on its own. Empty if there is no model to fit.
  std::vector<GraphValue> graph_inputs;
};

/// For each entry of `spec`, the places of the names that its key stands for.
[[nodiscard]] std::vector<std::vector<std::size_t>> match_spec_keys(
    const Spec& spec, std::span<const std::string> names);

/// Adds to `result` the counts, the failures, and an error for each tensor that cannot be read.
/// `share` is null for a whole run. Its first part has all that is not about one tensor.
void apply_rules(std::span<const TensorFile> files, const CheckPlan& plan, Share* share,
                 CheckResult& result);

/// As `check_all`, for one part if `share` is not null.
[[nodiscard]] CheckResult check_share(std::vector<CheckOperand> operands,
                                      const CheckOptions& options, Share* share);

}  // namespace tenspect
