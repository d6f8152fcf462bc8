#pragma once

#include "commands/check/findings.hpp"

namespace tenspect {

/// Holds the items in `file.tables` to the rules, block by block. Those that may fail move
/// to `file.tensors`, where `apply_rules` reports them as it does any tensor, and so do a few that
/// stand for the others. The rest have passed, and are counted in `result`.
void sift_table_items(TensorFile& file, const CheckPlan& plan, CheckResult& result);

}  // namespace tenspect
