#pragma once

#include <cstdint>
#include <span>

namespace tenspect {

/// What a set of ACTUAL's values holds, as bits. A gained value is a NaN or an infinity where
/// EXPECTED has something else. They fill the set if it is `kHoldsGained` alone.
using Holdings = std::uint8_t;
inline constexpr Holdings kHoldsFinite = 1;
inline constexpr Holdings kHoldsGained = 2;

struct GainCounts {
  std::int32_t gained = 0;
  std::int32_t nans = 0;
};

// These give the holdings of each of `held.size()` values, which must be fewer than 2^31.
[[nodiscard]] GainCounts find_holdings(const float* expected, const float* actual,
                                       std::span<Holdings> held);
[[nodiscard]] GainCounts find_holdings(const double* expected, const double* actual,
                                       std::span<Holdings> held);

}  // namespace tenspect
