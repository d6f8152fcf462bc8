#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/power_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/power_sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using DoubleVector = hn::Vec<Doubles>;

enum class Values : std::uint8_t { AssumedFinite, Any };

/// Running sums in float64 lanes. Several run side by side, to hide the latency of an addition.
struct LaneSums {
  DoubleVector sum;
  DoubleVector squares;
};

HWY_INLINE void add_distance(LaneSums& sums, DoubleVector distance) {
  sums.sum = hn::Add(sums.sum, distance);
  sums.squares = hn::MulAdd(distance, distance, sums.squares);
}

template <class Tag>
HWY_INLINE auto lane_total(Tag tag, hn::Vec<Tag> lanes) {
  return hn::GetLane(hn::SumOfLanes(tag, lanes));
}

HWY_INLINE PowerSums totals_of(const LaneSums (&lanes)[4]) {
  const Doubles doubles;
  PowerSums sums;
  sums.sum = lane_total(
      doubles, hn::Add(hn::Add(lanes[0].sum, lanes[1].sum), hn::Add(lanes[2].sum, lanes[3].sum)));
  sums.sum_of_squares = lane_total(doubles, hn::Add(hn::Add(lanes[0].squares, lanes[1].squares),
                                                    hn::Add(lanes[2].squares, lanes[3].squares)));
  return sums;
}

/// A true lane is -1, so subtracting a mask counts it.
template <class Tag>
HWY_INLINE auto counted(Tag tag, hn::Vec<hn::RebindToSigned<Tag>> counts, hn::Mask<Tag> mask) {
  return hn::Sub(counts, hn::BitCast(hn::RebindToSigned<Tag>(), hn::VecFromMask(tag, mask)));
}

/// Adds the values that fill no whole step.
template <class Value>
HWY_INLINE void add_one_by_one(PowerSums& sums, std::span<const Value> values, double shift,
                               double scale) {
  for (const double value : values) {
    sums.nan_count += std::isnan(value) ? 1 : 0;
    sums.zero_count += value == 0 ? 1 : 0;
    if (std::isfinite(value)) {
      const double distance = value * scale - shift * scale;
      ++sums.finite_count;
      sums.min = std::min(sums.min, value);
      sums.max = std::max(sums.max, value);
      sums.sum += distance;
      sums.sum_of_squares += distance * distance;
    }
  }
}

template <Values Kind, class Value>
PowerSums sum_powers(std::span<const Value> values, double shift, double scale) {
  const hn::ScalableTag<Value> tag;
  const hn::RebindToSigned<decltype(tag)> counters;
  const Doubles doubles;
  // Stands in for each non-finite value: it adds nothing to the sums, and is no new extreme.
  const auto filler = hn::Set(tag, static_cast<Value>(shift));
  const auto scales = hn::Set(doubles, scale);
  const auto shifts = hn::Set(doubles, shift * scale);
  auto least = filler;
  auto greatest = filler;
  auto zeros = hn::Zero(counters);
  auto finites = hn::Zero(counters);
  auto numbers = hn::Zero(counters);
  const LaneSums none{hn::Zero(doubles), hn::Zero(doubles)};
  LaneSums lanes[4] = {none, none, none, none};

  const auto take = [&](const Value* start, LaneSums& low, LaneSums& high) HWY_ATTR {
    auto vector = hn::LoadU(tag, start);
    zeros = counted(tag, zeros, hn::Eq(vector, hn::Zero(tag)));
    if constexpr (Kind == Values::Any) {
      const auto is_finite = hn::IsFinite(vector);
      finites = counted(tag, finites, is_finite);
      numbers = counted(tag, numbers, hn::Eq(vector, vector));
      vector = hn::IfThenElse(is_finite, vector, filler);
    }
    if constexpr (std::is_same_v<Value, double>) {
      add_distance(low, hn::MulSub(vector, scales, shifts));
    } else {
#if HWY_TARGET == HWY_SCALAR
      add_distance(low, hn::Sub(hn::PromoteTo(doubles, vector), shifts));
#else
      const hn::Half<decltype(tag)> half;
      const bool is_as_loaded = Kind == Values::AssumedFinite;  // Loading a half saves a shuffle.
      const auto upper =
          is_as_loaded ? hn::LoadU(half, start + hn::Lanes(half)) : hn::UpperHalf(half, vector);
      add_distance(low, hn::Sub(hn::PromoteTo(doubles, hn::LowerHalf(half, vector)), shifts));
      add_distance(high, hn::Sub(hn::PromoteTo(doubles, upper), shifts));
#endif
    }
    static_cast<void>(high);
    return vector;
  };

  const std::size_t step = 2 * hn::Lanes(tag);
  const std::size_t stepped = values.size() - values.size() % step;
  for (std::size_t i = 0; i < stepped; i += step) {
    const auto first = take(values.data() + i, lanes[0], lanes[1]);
    const auto second = take(values.data() + i + step / 2, lanes[2], lanes[3]);
    least = hn::Min(least, hn::Min(first, second));
    greatest = hn::Max(greatest, hn::Max(first, second));
  }

  const auto count = static_cast<std::int64_t>(stepped);
  PowerSums sums = totals_of(lanes);
  sums.finite_count = Kind == Values::Any ? lane_total(counters, finites) : count;
  sums.nan_count = Kind == Values::Any ? count - lane_total(counters, numbers) : 0;
  sums.zero_count = lane_total(counters, zeros);
  sums.min = hn::GetLane(hn::MinOfLanes(tag, least));
  sums.max = hn::GetLane(hn::MaxOfLanes(tag, greatest));
  add_one_by_one(sums, values.subspan(stepped), shift, scale);
  return sums;
}

/// Most blocks are all finite, and one that is not shows in its sum.
template <class Value>
HWY_INLINE PowerSums sum_powers_hopefully(std::span<const Value> values, double shift,
                                          double scale) {
  if (values.empty() || std::isfinite(values[0])) {
    const PowerSums sums = sum_powers<Values::AssumedFinite>(values, shift, scale);
    if (std::isfinite(sums.sum)) {
      return sums;
    }
  }
  return sum_powers<Values::Any>(values, shift, scale);
}

#if HWY_TARGET != HWY_SCALAR
/// Takes the values that fill whole vectors, and leaves the rest in `bits`. Each 32-bit lane holds
/// two values, and their order does not matter, so a shift and a mask decode them.
HWY_INLINE PowerSums sum_bfloat16_vectors(std::span<const std::uint16_t>& bits) {
  const hn::ScalableTag<float> floats;
  const hn::Repartition<std::uint16_t, decltype(floats)> stored;
  const hn::RebindToUnsigned<decltype(floats)> pairs;
  const hn::Half<decltype(floats)> half;
  const Doubles doubles;
  auto least = hn::Set(floats, std::numeric_limits<float>::infinity());
  auto greatest = hn::Neg(least);
  auto zeros = hn::Zero(hn::RebindToSigned<decltype(stored)>());
  const LaneSums none{hn::Zero(doubles), hn::Zero(doubles)};
  LaneSums lanes[4] = {none, none, none, none};

  const std::size_t stepped = bits.size() - bits.size() % hn::Lanes(stored);
  for (std::size_t i = 0; i < stepped; i += hn::Lanes(stored)) {
    const auto loaded = hn::LoadU(stored, bits.data() + i);
    zeros = counted(stored, zeros, hn::Eq(hn::Add(loaded, loaded), hn::Zero(stored)));
    const auto both = hn::BitCast(pairs, loaded);
    const auto even = hn::BitCast(floats, hn::ShiftLeft<16>(both));
    const auto odd = hn::BitCast(floats, hn::And(both, hn::Set(pairs, 0xffff0000U)));
    least = hn::Min(least, hn::Min(even, odd));
    greatest = hn::Max(greatest, hn::Max(even, odd));
    add_distance(lanes[0], hn::PromoteTo(doubles, hn::LowerHalf(half, even)));
    add_distance(lanes[1], hn::PromoteTo(doubles, hn::UpperHalf(half, even)));
    add_distance(lanes[2], hn::PromoteTo(doubles, hn::LowerHalf(half, odd)));
    add_distance(lanes[3], hn::PromoteTo(doubles, hn::UpperHalf(half, odd)));
  }
  bits = bits.subspan(stepped);

  PowerSums sums = totals_of(lanes);
  const auto zero_pairs = hn::BitCast(pairs, zeros);
  sums.zero_count = lane_total(
      pairs, hn::Add(hn::And(zero_pairs, hn::Set(pairs, 0xffffU)), hn::ShiftRight<16>(zero_pairs)));
  sums.finite_count = static_cast<std::int64_t>(stepped);
  sums.min = hn::GetLane(hn::MinOfLanes(floats, least));
  sums.max = hn::GetLane(hn::MaxOfLanes(floats, greatest));
  return sums;
}
#endif

std::optional<PowerSums> sum_bfloat16(std::span<const std::uint16_t> bits) {
  const auto count = std::ssize(bits);
#if HWY_TARGET == HWY_SCALAR
  PowerSums sums;
#else
  PowerSums sums = sum_bfloat16_vectors(bits);
#endif
  for (const std::uint32_t stored : bits) {
    const auto value = std::bit_cast<float>(stored << 16);
    add_one_by_one(sums, std::span(&value, 1), 0, 1);
  }
  return sums.finite_count == count && std::isfinite(sums.sum) ? std::optional(sums) : std::nullopt;
}

template <class Value>
HWY_INLINE double find_finite(std::span<const Value> values) {
  const hn::ScalableTag<Value> tag;
  std::size_t i = 0;
  while (i + hn::Lanes(tag) <= values.size() &&
         hn::AllFalse(tag, hn::IsFinite(hn::LoadU(tag, values.data() + i)))) {
    i += hn::Lanes(tag);
  }
  while (i < values.size() && !std::isfinite(values[i])) {
    ++i;
  }
  return i < values.size() ? values[i] : 0;
}

/// These plain loops are vectorised by the compiler.
template <class Integer>
HWY_INLINE IntegerRange find_distances(std::span<const Integer> values,
                                       std::span<double> distances) {
  Integer least = values[0];
  Integer greatest = values[0];
  std::int64_t zero_count = 0;
  for (const Integer value : values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    zero_count += value == 0 ? 1 : 0;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t distance =
        static_cast<std::uint64_t>(values[i]) - static_cast<std::uint64_t>(least);
    // In halves, which convert without a branch on the top bit.
    distances[i] = static_cast<double>(static_cast<std::uint32_t>(distance >> 32)) * 0x1p32 +
                   static_cast<double>(static_cast<std::uint32_t>(distance));
  }
  return {static_cast<Wide>(least), static_cast<Wide>(greatest), zero_count};
}

IntegerRange signed_distances(std::span<const std::int64_t> values, std::span<double> distances) {
  return find_distances(values, distances);
}
IntegerRange unsigned_distances(std::span<const std::uint64_t> values,
                                std::span<double> distances) {
  return find_distances(values, distances);
}
PowerSums sum_floats(std::span<const float> values, double shift, double scale) {
  return sum_powers_hopefully(values, shift, scale);
}
PowerSums sum_doubles(std::span<const double> values, double shift, double scale) {
  return sum_powers_hopefully(values, shift, scale);
}
double find_finite_float(std::span<const float> values) { return find_finite(values); }
double find_finite_double(std::span<const double> values) { return find_finite(values); }

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

PowerSums power_sums(std::span<const float> values, double shift, double scale) {
  return TENSPECT_DISPATCH(sum_floats)(values, shift, scale);
}
PowerSums power_sums(std::span<const double> values, double shift, double scale) {
  return TENSPECT_DISPATCH(sum_doubles)(values, shift, scale);
}
std::optional<PowerSums> bfloat16_power_sums(std::span<const std::uint16_t> bits) {
  return TENSPECT_DISPATCH(sum_bfloat16)(bits);
}
IntegerRange distances_from_min(std::span<const std::int64_t> values, std::span<double> distances) {
  return TENSPECT_DISPATCH(signed_distances)(values, distances);
}
IntegerRange distances_from_min(std::span<const std::uint64_t> values,
                                std::span<double> distances) {
  return TENSPECT_DISPATCH(unsigned_distances)(values, distances);
}
double first_finite(std::span<const float> values) {
  return TENSPECT_DISPATCH(find_finite_float)(values);
}
double first_finite(std::span<const double> values) {
  return TENSPECT_DISPATCH(find_finite_double)(values);
}

}  // namespace tenspect
#endif
