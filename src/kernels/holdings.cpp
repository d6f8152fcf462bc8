#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/holdings.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "kernels/holdings.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

/// Branch-free and in 32-bit counts, so that the compiler vectorises it for each target.
template <class Real>
GainCounts holdings_by_lanes(const Real* before, const Real* after, Holdings* HWY_RESTRICT held,
                             std::size_t count) {
  std::int32_t nan_count = 0;
  std::int32_t gained_count = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t is_finite = std::abs(after[i]) <= std::numeric_limits<Real>::max() ? 1 : 0;
    const std::int32_t is_nan = std::isnan(after[i]) ? 1 : 0;
    const std::int32_t was_nan = std::isnan(before[i]) ? 1 : 0;
    const std::int32_t is_equal = before[i] == after[i] ? 1 : 0;
    const std::int32_t is_gained = 1 - (is_finite | is_equal | (is_nan & was_nan));
    nan_count += is_gained & is_nan;
    gained_count += is_gained;
    held[i] = static_cast<Holdings>(is_finite * kHoldsFinite + is_gained * kHoldsGained);
  }
  return {gained_count, nan_count};
}

GainCounts float_holdings(const float* expected, const float* actual, std::span<Holdings> held) {
  return holdings_by_lanes(expected, actual, held.data(), held.size());
}

GainCounts double_holdings(const double* expected, const double* actual, std::span<Holdings> held) {
  return holdings_by_lanes(expected, actual, held.data(), held.size());
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

GainCounts find_holdings(const float* expected, const float* actual, std::span<Holdings> held) {
  return TENSPECT_DISPATCH(float_holdings)(expected, actual, held);
}

GainCounts find_holdings(const double* expected, const double* actual, std::span<Holdings> held) {
  return TENSPECT_DISPATCH(double_holdings)(expected, actual, held);
}

}  // namespace tenspect
#endif
