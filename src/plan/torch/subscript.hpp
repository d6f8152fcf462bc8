#pragma once

#include "plan/torch/op_table.hpp"

/// Basic and advanced indexing, as PyTorch and NumPy each do it.
namespace tenspect::op {

/// `input[index]`
[[nodiscard]] Value get_item(const OpCall& call);
/// `input[index] = value`
[[nodiscard]] Value set_item(const OpCall& call);

}  // namespace tenspect::op
