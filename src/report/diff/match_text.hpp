#pragma once

#include <optional>
#include <string>

#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// The rules that matching found, then the tensors that are tied, ambiguous or only in ACTUAL.
void write_matching(const TextOutput& out, const DiffResult& result);

/// How a failing tensor breaks its rule, where that says more than its values do.
[[nodiscard]] std::optional<std::string> breach_text(const TensorDiff& tensor);

}  // namespace tenspect
