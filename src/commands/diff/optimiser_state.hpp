#pragma once

#include <vector>

#include "tenspect/diff.hpp"

namespace tenspect {

/// Gives an owner to each of `pairs` that is a PyTorch optimiser's `state.N.*`. Where `param_names`
/// is absent and an operand holds no model, it reads the header of the one in the same folder.
void name_state_owners(const TensorFile& expected, const TensorFile& actual,
                       std::vector<TensorDiff>& pairs);

}  // namespace tenspect
