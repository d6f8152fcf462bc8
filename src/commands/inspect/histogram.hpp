#pragma once

#include <cstdint>
#include <vector>

#include "tenspect/statistics.hpp"

namespace tenspect {

inline constexpr std::int64_t kHistogramBins = 20;

struct HistogramBin {
  /// A bin of integers includes both ends. A bin of floats includes `high` only if it is the last.
  Scalar low;
  Scalar high;
  std::int64_t count = 0;
};

using Histogram = std::vector<HistogramBin>;

/// Counts every finite value in up to `kHistogramBins` equal bins from its minimum to its maximum,
/// in one pass. `summary` is the tensor's own. Complex numbers count by magnitude.
[[nodiscard]] Histogram histogram_of(const Tensor& tensor, const FiniteSummary& summary);

}  // namespace tenspect
