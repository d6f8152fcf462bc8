#pragma once

#include <optional>
#include <string>

#include "commands/diff/diff_share.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// The one place that gives advice. It tries `prefix_rule`, a wider tolerance and ignoring dtypes,
/// and sets `result.advice` only if the whole diff then passes and nothing is hidden.
/// `result.tensors` holds every judged pair, numbers included. A missing tensor that the rule
/// pairs with its own values gets the cause `Renamed`. `share` has the tally of EXPECTED, and gets
/// the needs of its pairs.
void advise(const DiffOperand& expected, const DiffOperand& actual,
            const std::optional<std::string>& prefix_rule, DiffShare& share, DiffResult& result);

}  // namespace tenspect
