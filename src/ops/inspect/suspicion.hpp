#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tenspect/statistics.hpp"

namespace tenspect {

enum class SuspicionKind : std::uint8_t { NaN, Infinity, AllZeros, Constant, OverflowsFloat16 };

/// Something about a tensor's values that is often a fault.
struct Suspicion {
  SuspicionKind kind;
  /// For NaN and infinity: the first in row-major order.
  std::optional<Index> first_index;
};

/// `statistics` is the tensor's own. Reads it again only to locate a NaN or an infinity.
[[nodiscard]] std::vector<Suspicion> suspicions_of(const Tensor& tensor,
                                                   const Statistics& statistics);

/// Of the finite values.
[[nodiscard]] double largest_magnitude(const FiniteSummary& summary);

}  // namespace tenspect
