#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/passes/statistics_pass.hpp"

namespace tenspect {

enum class SuspicionKind : std::uint8_t { NaN, Infinity, AllZeros, Constant, OverflowsFloat16 };

/// Something about a tensor's values that is often a fault.
struct Suspicion {
  SuspicionKind kind;
  /// For NaN and infinity: the first in row-major order.
  std::optional<Index> first_index;
};

/// `pass` is the tensor's own. To locate a NaN or an infinity, it reads the tile that the pass
/// names again, or else the tensor up to there.
[[nodiscard]] std::vector<Suspicion> suspicions_of(const Tensor& tensor,
                                                   const StatisticsPass& pass);

/// Of the finite values.
[[nodiscard]] double largest_magnitude(const FiniteSummary& summary);

}  // namespace tenspect
