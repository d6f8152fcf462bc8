#pragma once

#include <optional>
#include <vector>

#include "base/wide.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// From the headers alone.
[[nodiscard]] DiffStatus structural_status(const TensorDiff& pair);

/// Text states no dtype, and neither does a plain number, so theirs never differ.
[[nodiscard]] bool dtypes_differ(const TensorDiff& pair);

/// Whether a pair that should have changed is as it was, or only rounded to a narrower dtype.
[[nodiscard]] bool is_frozen(const TensorDiff& pair);

/// Whether a pair passes, once it has its status, figures and cause.
[[nodiscard]] bool verdict_on(const TensorDiff& pair, const DiffOptions& options);

/// Gives each pair its status, figures, cause and verdict. Those whose values cannot be read are
/// removed, and their errors returned.
[[nodiscard]] std::vector<Error> judge_pairs(std::vector<TensorDiff>& pairs,
                                             const DiffOptions& options);

/// Of tensors. Under `structure` that is each pair of one shape, though no values are read.
[[nodiscard]] Wide compared_elements(const std::vector<TensorDiff>& pairs);

/// The error that a pass becomes because skipped parts may hold numbers, if it does.
[[nodiscard]] std::optional<Error> unread_error(const DiffResult& result);

}  // namespace tenspect
