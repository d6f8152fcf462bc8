#include "kernels/compare_simd.hpp"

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
using DoubleMask = hn::Mask<Doubles>;

HWY_INLINE DoubleVector load_doubles(const double* values) { return hn::LoadU(Doubles(), values); }

HWY_INLINE DoubleVector load_doubles(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

HWY_INLINE double total(DoubleVector lanes) {
  return hn::GetLane(hn::SumOfLanes(Doubles(), lanes));
}

HWY_INLINE double highest(DoubleVector lanes) {
  return hn::GetLane(hn::MaxOfLanes(Doubles(), lanes));
}

HWY_INLINE DoubleMask is_finite(DoubleVector values) {
  return hn::Lt(hn::Abs(values), hn::Set(Doubles(), std::numeric_limits<double>::infinity()));
}

HWY_INLINE std::int64_t count_true(DoubleMask mask) {
  return static_cast<std::int64_t>(hn::CountTrue(Doubles(), mask));
}

/// Counts the pairs that are not finite, and turns them into pairs of zeros.
HWY_INLINE void take_non_finite(DoubleVector& expected, DoubleVector& actual,
                                DifferenceFigures<double>& figures) {
  const DoubleMask expected_finite = is_finite(expected);
  const DoubleMask actual_finite = is_finite(actual);
  const DoubleMask both_finite = hn::And(expected_finite, actual_finite);
  const DoubleMask either_is_number = hn::Or(hn::Eq(expected, expected), hn::Eq(actual, actual));
  const DoubleMask differ = hn::AndNot(hn::Eq(expected, actual), either_is_number);
  figures.gained_non_finite += count_true(hn::AndNot(actual_finite, differ));
  figures.lost_non_finite += count_true(hn::AndNot(expected_finite, actual_finite));
  figures.non_finite_pairs += count_true(hn::Not(both_finite));
  expected = hn::IfThenElseZero(both_finite, expected);
  actual = hn::IfThenElseZero(both_finite, actual);
}

template <class T>
double max_relative_error(const T* expected_values, const T* actual_values, std::size_t count,
                          double at_least) {
  const Doubles d;
  DoubleVector max_rel = hn::Set(d, at_least);
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const DoubleVector expected = load_doubles(expected_values + i);
    const DoubleVector error = hn::Sub(load_doubles(actual_values + i), expected);
    const DoubleMask counts = hn::AndNot(hn::Eq(expected, hn::Zero(d)), is_finite(error));
    max_rel = hn::Max(max_rel, hn::IfThenElseZero(counts, hn::Abs(hn::Div(error, expected))));
  }
  return highest(max_rel);
}

template <NonFinite kNonFinite, bool kHasRtol, class T>
DifferenceFigures<double> compare_loop(const T* expected_values, const T* actual_values,
                                       std::size_t count, const PieceSettings& settings) {
  const Doubles d;
  const DoubleVector rtol = hn::Set(d, settings.tolerance.rtol);
  const DoubleVector atol = hn::Set(d, settings.tolerance.atol);
  const DoubleVector known_max_rel = hn::Set(d, settings.known_max_rel);
  DoubleVector squared_error = hn::Zero(d), squared_expected = hn::Zero(d);
  DoubleVector squared_actual = hn::Zero(d), dot_product = hn::Zero(d);
  DoubleVector max_abs = hn::Zero(d), max_excess = hn::Zero(d), past_max_rel = hn::Zero(d);
  auto mismatches = hn::Zero(Counts());
  DifferenceFigures<double> figures;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    DoubleVector expected = load_doubles(expected_values + i);
    DoubleVector actual = load_doubles(actual_values + i);
    if constexpr (kNonFinite == NonFinite::Handled) {
      take_non_finite(expected, actual, figures);
    }
    squared_expected = hn::MulAdd(expected, expected, squared_expected);
    squared_actual = hn::MulAdd(actual, actual, squared_actual);
    dot_product = hn::MulAdd(expected, actual, dot_product);
    const DoubleVector error = hn::Abs(hn::Sub(actual, expected));
    const DoubleVector magnitude = hn::Abs(expected);
    squared_error = hn::MulAdd(error, error, squared_error);
    max_abs = hn::Max(max_abs, error);
    past_max_rel = hn::Max(past_max_rel, hn::NegMulAdd(known_max_rel, magnitude, error));
    DoubleVector allowed = atol;
    if constexpr (kHasRtol) {
      // Not fused: NumPy rounds the product, and verdicts at the boundary depend on it.
      const DoubleVector relative = hn::Mul(rtol, magnitude);
      allowed = hn::Add(atol, relative);
      max_excess = hn::Max(max_excess, hn::Sub(error, relative));
    }
    mismatches =
        hn::Sub(mismatches, hn::BitCast(Counts(), hn::VecFromMask(d, hn::Gt(error, allowed))));
  }
  figures.mismatches =
      hn::GetLane(hn::SumOfLanes(Counts(), mismatches)) + figures.non_finite_mismatches();
  figures.squared_error = total(squared_error);
  figures.squared_expected = total(squared_expected);
  figures.squared_actual = total(squared_actual);
  figures.dot_product = total(dot_product);
  figures.max_abs = highest(max_abs);
  figures.max_excess = kHasRtol ? highest(max_excess) : figures.max_abs;
  figures.max_rel = settings.known_max_rel;
  if (highest(past_max_rel) > 0) {
    figures.max_rel = max_relative_error(expected_values, actual_values, count, figures.max_rel);
  }
  return figures;
}

template <class T>
DifferenceFigures<double> compare_values(const T* expected, const T* actual, std::size_t count,
                                         const PieceSettings& settings) {
  const bool has_rtol = settings.tolerance.rtol != 0;
  if (settings.non_finite == NonFinite::Handled) {
    return compare_loop<NonFinite::Handled, true>(expected, actual, count, settings);
  }
  return has_rtol ? compare_loop<NonFinite::Absent, true>(expected, actual, count, settings)
                  : compare_loop<NonFinite::Absent, false>(expected, actual, count, settings);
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

DifferenceFigures<double> compare_floats(const float* expected, const float* actual,
                                         std::size_t count, const PieceSettings& settings) {
  return compare_values(expected, actual, count, settings);
}

DifferenceFigures<double> compare_doubles(const double* expected, const double* actual,
                                          std::size_t count, const PieceSettings& settings) {
  return compare_values(expected, actual, count, settings);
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

DifferenceFigures<double> compare_piece(const float* expected, const float* actual,
                                        std::size_t count, const PieceSettings& settings) {
  return TENSPECT_DISPATCH(compare_floats)(expected, actual, count, settings);
}

DifferenceFigures<double> compare_piece(const double* expected, const double* actual,
                                        std::size_t count, const PieceSettings& settings) {
  return TENSPECT_DISPATCH(compare_doubles)(expected, actual, count, settings);
}

double sum_of_squares(const float* values, std::size_t count) {
  return TENSPECT_DISPATCH(square_floats)(values, count);
}

double sum_of_squares(const double* values, std::size_t count) {
  return TENSPECT_DISPATCH(square_doubles)(values, count);
}

}  // namespace tenspect
#endif
