#pragma once

#include <cstddef>

#include "kernels/compare.hpp"

namespace tenspect {

// The scalar loops under `compare_runs`. They are right for any values, and take a piece at a time.

/// Below this, integers and their differences are exact in float64.
inline constexpr double kExactIntegerBound = 0x1p52;

[[nodiscard]] DifferenceSums exact_sums(const RunPair& piece, ValueTolerance tolerance,
                                        PieceMarks& marks);

/// Passes `offset` plus each position to `visit`. Returns whether it wants more.
bool visit_mismatches(const RunPair& piece, ValueTolerance tolerance, std::size_t offset,
                      const MismatchVisitor& visit);

/// The first position of the largest finite difference.
[[nodiscard]] std::size_t position_of_largest(const RunPair& piece);

}  // namespace tenspect
