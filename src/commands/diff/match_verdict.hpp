#pragma once

#include "commands/diff/mapped_diff.hpp"
#include "commands/match/match.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// Turns the judged pairs in `result` into an entry for each tensor of EXPECTED, and sets its rules
/// and its advice. `mapped` applied `matching.map`.
void conclude_match(const Matching& matching, const MappedDiff& mapped,
                    const NamedTensors& expected, const NamedTensors& actual, DiffResult& result);

}  // namespace tenspect
