#pragma once

#include <cstdint>
#include <vector>

#include "kernels/compare.hpp"
#include "tenspect/compare.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

struct UnrelatedBlocks {
  /// Of the values in them that differ.
  std::int64_t value_count = 0;
  /// The largest difference in each of the first few.
  std::vector<DifferingValue> first;
};

enum class QuantisedSide : std::uint8_t { Expected, Actual, Both };

/// Below 4 bits, rounding leaves errors so large that a few wrong rows drown in them. But each
/// block still follows the values that it was made from. Finds those that do not, with a pass of
/// its own if `sums` show such errors.
[[nodiscard]] UnrelatedBlocks find_unrelated_blocks(const Tensor& expected, const Tensor& actual,
                                                    QuantisedSide side, const DifferenceSums& sums,
                                                    const ValueTolerance& tolerance);

}  // namespace tenspect
