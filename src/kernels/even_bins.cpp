#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/even_bins.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "kernels/even_bins.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A value's place among the bins is `(value - low) * scale`, give or take `doubt`.
template <class Float>
bool count_by_place(const Float* block, Float low, Float scale, float doubt,
                    std::span<std::int64_t> counts) {
  const hn::ScalableTag<float> floats;
  const hn::RebindToSigned<decltype(floats)> integers;
  const hn::Rebind<std::uint8_t, decltype(floats)> narrowed;
  alignas(64) std::array<float, kEvenBinsBlock> places;
  for (std::size_t i = 0; i < kEvenBinsBlock; ++i) {
    places[i] = static_cast<float>(std::abs((block[i] - low) * scale));
  }
  alignas(64) std::array<std::uint8_t, kEvenBinsBlock> bins;
  const auto end = hn::Set(floats, static_cast<float>(counts.size()));
  auto doubts = hn::Zero(integers);
  auto least = hn::Set(integers, UINT8_MAX);
  auto greatest = hn::Zero(integers);
  for (std::size_t i = 0; i < kEvenBinsBlock; i += hn::Lanes(floats)) {
    auto place = hn::Load(floats, &places[i]);
    place = hn::IfThenElse(hn::Lt(place, end), place, end);  // What is not finite is in doubt.
    const auto bin = hn::ConvertTo(integers, hn::Add(place, hn::Set(floats, doubt)));
    const auto lower = hn::ConvertTo(integers, hn::Sub(place, hn::Set(floats, doubt)));
    doubts = hn::Or(doubts, hn::Xor(bin, lower));
    least = hn::Min(least, bin);
    greatest = hn::Max(greatest, bin);
    hn::Store(hn::DemoteTo(narrowed, bin), narrowed, &bins[i]);
  }
  if (!hn::AllTrue(integers, hn::Eq(doubts, hn::Zero(integers)))) {
    return false;
  }
  const hn::ScalableTag<std::uint8_t> bytes;
  const std::int32_t last = hn::GetLane(hn::MaxOfLanes(integers, greatest));
  for (std::int32_t bin = hn::GetLane(hn::MinOfLanes(integers, least)); bin <= last; ++bin) {
    const auto wanted = hn::Set(bytes, static_cast<std::uint8_t>(bin));
    std::size_t count = 0;
    for (std::size_t i = 0; i < kEvenBinsBlock; i += hn::Lanes(bytes)) {
      count += hn::CountTrue(bytes, hn::Eq(hn::Load(bytes, &bins[i]), wanted));
    }
    counts[bin] += static_cast<std::int64_t>(count);
  }
  return true;
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

template <class Float>
bool count_in_even_bins(const Float* block, Float low, Float high, std::span<std::int64_t> counts) {
  const auto bin_count = static_cast<Float>(counts.size());
  const Float scale = bin_count / (high - low);
  // A place has been rounded up to six times, and the end of a bin three times in float64.
  const double doubt = 4 * FLT_EPSILON * bin_count + 4 * DBL_EPSILON * std::max(-low, high) * scale;
  return std::isnormal(scale) && doubt < 0.25 &&
         TENSPECT_DISPATCH(count_by_place<Float>)(block, low, scale, static_cast<float>(doubt),
                                                  counts);
}

template bool count_in_even_bins(const float*, float, float, std::span<std::int64_t>);
template bool count_in_even_bins(const double*, double, double, std::span<std::int64_t>);

}  // namespace tenspect
#endif
