#pragma once

#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// `einsum(equation, *operands)`, which is a view if it has one operand and sums nothing.
[[nodiscard]] Value einsum(const OpCall& call);

}  // namespace tenspect::op
