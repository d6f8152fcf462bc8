#pragma once

#include "tenspect/diff.hpp"

namespace tenspect {

/// What `DiffOptions::table` and `sort` add to a finished `result`: it reads the pairs that differ
/// once more, fills `DiffResult::run` and each `TensorDiff::drift`, and orders the tensors.
void tabulate(const TensorFile& expected, DiffResult& result);

}  // namespace tenspect
