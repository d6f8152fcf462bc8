#include "kernels/compare_simd.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "kernels/simd_dispatch.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/compare_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, kCompareStep / 4>;
using Counts = hn::RebindToSigned<Doubles>;
using DoubleVector = hn::Vec<Doubles>;
using Floats = hn::Rebind<float, Doubles>;

HWY_INLINE DoubleVector load_doubles(const double* values) { return hn::LoadU(Doubles(), values); }

HWY_INLINE DoubleVector load_doubles(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(Floats(), values));
}

/// One of the two vectors that the next values fill. No figure depends on their order.
template <int Half, class T>
HWY_INLINE DoubleVector load_half(const T* values) {
  return load_doubles(values + Half * hn::Lanes(Doubles()));
}

template <int Half>
HWY_INLINE DoubleVector load_half(const BFloat16Bits* values) {
  const hn::RebindToUnsigned<Floats> words;
  std::array<std::uint32_t, hn::MaxLanes(Floats())> pairs;
  std::memcpy(pairs.data(), values, hn::Lanes(words) * sizeof(std::uint32_t));
  auto bits = hn::LoadU(words, pairs.data());
  bits = Half == 0 ? hn::ShiftLeft<16>(bits) : hn::And(bits, hn::Set(words, 0xffff0000U));
  return hn::PromoteTo(Doubles(), hn::BitCast(Floats(), bits));
}

/// Calls `take(expected, actual)` with each pair of vectors.
template <class T, class Take>
HWY_INLINE void for_each_vector(const T* expected, const T* actual, std::size_t count,
                                const Take& take) {
  for (std::size_t i = 0; i < count; i += 2 * hn::Lanes(Doubles())) {
    take(load_half<0>(expected + i), load_half<0>(actual + i));
    take(load_half<1>(expected + i), load_half<1>(actual + i));
  }
}

HWY_INLINE double total(DoubleVector lanes) {
  return hn::GetLane(hn::SumOfLanes(Doubles(), lanes));
}

HWY_INLINE double highest(DoubleVector lanes) {
  return hn::GetLane(hn::MaxOfLanes(Doubles(), lanes));
}

template <class T>
double max_relative_error(const T* expected_values, const T* actual_values, std::size_t count,
                          double at_least) {
  const Doubles d;
  DoubleVector max_rel = hn::Set(d, at_least);
  const auto take = [&](DoubleVector expected, DoubleVector actual) HWY_ATTR {
    const DoubleVector ratio = hn::Abs(hn::Div(hn::Sub(actual, expected), expected));
    max_rel = hn::Max(max_rel, hn::IfThenZeroElse(hn::Eq(expected, hn::Zero(d)), ratio));
  };
  for_each_vector(expected_values, actual_values, count, take);
  return highest(max_rel);
}

template <bool HasRtol, class T>
PieceFigures compare_loop(const T* expected_values, const T* actual_values, std::size_t count,
                          const PieceSettings& settings) {
  const Doubles d;
  const DoubleVector rtol = hn::Set(d, settings.tolerance.rtol);
  const DoubleVector atol = hn::Set(d, settings.tolerance.atol);
  // Where the product below is rounded, it must not hide a ratio one step above the known one.
  const DoubleVector known_max_rel =
      hn::Set(d, settings.known_max_rel * (HWY_NATIVE_FMA ? 1 : 1 - 0x1p-51));
  DoubleVector squared_error = hn::Zero(d), squared_expected = hn::Zero(d);
  DoubleVector squared_actual = hn::Zero(d), dot_product = hn::Zero(d);
  DoubleVector max_abs = hn::Zero(d), max_excess = hn::Zero(d), past_max_rel = hn::Zero(d);
  auto mismatches = hn::Zero(Counts());
  const auto take = [&](DoubleVector expected, DoubleVector actual) HWY_ATTR {
    squared_expected = hn::MulAdd(expected, expected, squared_expected);
    squared_actual = hn::MulAdd(actual, actual, squared_actual);
    dot_product = hn::MulAdd(expected, actual, dot_product);
    const DoubleVector error = hn::Abs(hn::Sub(actual, expected));
    const DoubleVector magnitude = hn::Abs(expected);
    squared_error = hn::MulAdd(error, error, squared_error);
    max_abs = hn::Max(max_abs, error);
    past_max_rel = hn::Max(past_max_rel, hn::NegMulAdd(known_max_rel, magnitude, error));
    DoubleVector allowed = atol;
    if constexpr (HasRtol) {
      // Not fused: NumPy rounds the product, and verdicts at the boundary depend on it.
      const DoubleVector relative = hn::Mul(rtol, magnitude);
      allowed = hn::Add(atol, relative);
      max_excess = hn::Max(max_excess, hn::Sub(error, relative));
    }
    mismatches =
        hn::Sub(mismatches, hn::BitCast(Counts(), hn::VecFromMask(d, hn::Gt(error, allowed))));
  };
  for_each_vector(expected_values, actual_values, count, take);
  PieceFigures figures;
  figures.mismatches = hn::GetLane(hn::SumOfLanes(Counts(), mismatches));
  figures.squared_error = total(squared_error);
  figures.squared_expected = total(squared_expected);
  figures.squared_actual = total(squared_actual);
  figures.dot_product = total(dot_product);
  figures.max_abs = highest(max_abs);
  figures.max_excess = HasRtol ? highest(max_excess) : figures.max_abs;
  figures.max_rel = settings.known_max_rel;
  if (highest(past_max_rel) > 0) {
    figures.max_rel = max_relative_error(expected_values, actual_values, count, figures.max_rel);
  }
  return figures;
}

template <class T>
PieceFigures compare_values(const T* expected, const T* actual, std::size_t count,
                            const PieceSettings& settings) {
  return settings.tolerance.rtol != 0 ? compare_loop<true>(expected, actual, count, settings)
                                      : compare_loop<false>(expected, actual, count, settings);
}

template <class D>
HWY_INLINE Bits::Word bits_of(D d, hn::Mask<D> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return static_cast<Bits::Word>(bits);
}

template <class T>
PieceFigures take_non_finite_values(SiftedValues<T> expected_values, SiftedValues<T> actual_values,
                                    std::size_t count, PieceMarks& marks) {
  const hn::CappedTag<T, kCompareStep> d;
  const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  std::int64_t finite_pairs = 0, gained_count = 0, gained_nans = 0, lost_count = 0;
  for (std::size_t step = 0; step < count / kCompareStep; ++step) {
    Bits::Word finite = 0, both_finite = 0, gained = 0, numbers = 0;
    for (std::size_t lane = 0; lane < kCompareStep; lane += hn::Lanes(d)) {
      const std::size_t i = step * kCompareStep + lane;
      const auto expected = hn::LoadU(d, expected_values.all + i);
      const auto actual = hn::LoadU(d, actual_values.all + i);
      const auto is_finite = hn::Lt(hn::Abs(actual), infinity);
      const auto are_finite = hn::And(is_finite, hn::Lt(hn::Abs(expected), infinity));
      const auto is_number = hn::Eq(actual, actual);
      const auto differs =
          hn::AndNot(hn::Eq(expected, actual), hn::Or(is_number, hn::Eq(expected, expected)));
      hn::StoreU(hn::IfThenElseZero(are_finite, expected), d, expected_values.finite + i);
      hn::StoreU(hn::IfThenElseZero(are_finite, actual), d, actual_values.finite + i);
      finite |= bits_of(d, is_finite) << lane;
      both_finite |= bits_of(d, are_finite) << lane;
      gained |= bits_of(d, hn::AndNot(is_finite, differs)) << lane;
      numbers |= bits_of(d, is_number) << lane;
    }
    marks.finite[step] = finite;
    marks.gained[step] = gained;
    finite_pairs += std::popcount(both_finite);
    gained_count += std::popcount(gained);
    gained_nans += std::popcount(gained & ~numbers);
    lost_count += std::popcount(finite & ~both_finite);
  }
  return {.mismatches = gained_count + lost_count,
          .gained_non_finite = gained_count,
          .gained_nans = gained_nans,
          .lost_non_finite = lost_count,
          .non_finite_pairs = static_cast<std::int64_t>(count) - finite_pairs};
}

template <class T>
HWY_INLINE DoubleVector plus_squares(DoubleVector sum, const T* values) {
  const DoubleVector loaded = load_doubles(values);
  return hn::MulAdd(loaded, loaded, sum);
}

template <class T>
double square_values(const T* values, std::size_t count) {
  const Doubles d;
  const std::size_t lanes = hn::Lanes(d);
  DoubleVector sum0 = hn::Zero(d), sum1 = hn::Zero(d), sum2 = hn::Zero(d), sum3 = hn::Zero(d);
  for (std::size_t i = 0; i < count; i += 4 * lanes) {
    sum0 = plus_squares(sum0, values + i);
    sum1 = plus_squares(sum1, values + i + lanes);
    sum2 = plus_squares(sum2, values + i + 2 * lanes);
    sum3 = plus_squares(sum3, values + i + 3 * lanes);
  }
  return total(hn::Add(hn::Add(sum0, sum1), hn::Add(sum2, sum3)));
}

PieceFigures compare_bfloats(const BFloat16Bits* expected, const BFloat16Bits* actual,
                             std::size_t count, const PieceSettings& settings) {
  return compare_values(expected, actual, count, settings);
}

PieceFigures compare_floats(const float* expected, const float* actual, std::size_t count,
                            const PieceSettings& settings) {
  return compare_values(expected, actual, count, settings);
}

PieceFigures compare_doubles(const double* expected, const double* actual, std::size_t count,
                             const PieceSettings& settings) {
  return compare_values(expected, actual, count, settings);
}

PieceFigures take_non_finite_floats(SiftedValues<float> expected, SiftedValues<float> actual,
                                    std::size_t count, PieceMarks& marks) {
  return take_non_finite_values(expected, actual, count, marks);
}

PieceFigures take_non_finite_doubles(SiftedValues<double> expected, SiftedValues<double> actual,
                                     std::size_t count, PieceMarks& marks) {
  return take_non_finite_values(expected, actual, count, marks);
}

double square_floats(const float* values, std::size_t count) {
  return square_values(values, count);
}

double square_doubles(const double* values, std::size_t count) {
  return square_values(values, count);
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

PieceFigures compare_piece(const BFloat16Bits* expected, const BFloat16Bits* actual,
                           std::size_t count, const PieceSettings& settings) {
  return TENSPECT_DISPATCH(compare_bfloats)(expected, actual, count, settings);
}

PieceFigures compare_piece(const float* expected, const float* actual, std::size_t count,
                           const PieceSettings& settings) {
  return TENSPECT_DISPATCH(compare_floats)(expected, actual, count, settings);
}

PieceFigures compare_piece(const double* expected, const double* actual, std::size_t count,
                           const PieceSettings& settings) {
  return TENSPECT_DISPATCH(compare_doubles)(expected, actual, count, settings);
}

PieceFigures take_non_finite(SiftedValues<float> expected, SiftedValues<float> actual,
                             std::size_t count, PieceMarks& marks) {
  return TENSPECT_DISPATCH(take_non_finite_floats)(expected, actual, count, marks);
}

PieceFigures take_non_finite(SiftedValues<double> expected, SiftedValues<double> actual,
                             std::size_t count, PieceMarks& marks) {
  return TENSPECT_DISPATCH(take_non_finite_doubles)(expected, actual, count, marks);
}

double sum_of_squares(const float* values, std::size_t count) {
  return TENSPECT_DISPATCH(square_floats)(values, count);
}

double sum_of_squares(const double* values, std::size_t count) {
  return TENSPECT_DISPATCH(square_doubles)(values, count);
}

}  // namespace tenspect
#endif
