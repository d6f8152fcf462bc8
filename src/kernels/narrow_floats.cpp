#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow_floats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/narrow_floats.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

constexpr int kFloatFractionBits = 23;
constexpr int kFloatBias = 127;

/// A plain loop, which the compiler vectorises once for each target. Returns whether each value is
/// finite and fits; the codes of the others are left wrong. Bfloat16 has float32's exponents, so
/// its subnormals round as its other values do.
template <class Code, bool HasOwnSubnormals>
bool narrow_finite_as(std::span<const float> values, const FloatFormat& format,
                      std::byte* HWY_RESTRICT out, CastLosses& losses) {
  const int dropped_bits = kFloatFractionBits - format.mantissa_bits;
  const int sign_shift = 31 - format.exponent_bits - format.mantissa_bits;
  const std::int32_t least_normal = (kFloatBias + 1 - format.bias) << kFloatFractionBits;
  // Changes the bias, and adds just under half a step; an odd code adds the rest, to round to even.
  const auto rounder = static_cast<std::uint32_t>(
      (1 << (dropped_bits - 1)) - 1 - ((kFloatBias - format.bias) << kFloatFractionBits));
  // Adding a float whose last place is the least subnormal leaves a rounded code in the low bits.
  const std::int32_t aligner = least_normal + (dropped_bits << kFloatFractionBits);
  const auto largest = static_cast<std::int32_t>(format.largest_finite_code());
  const std::int32_t unsigned_code =
      format.specials == FloatFormat::Specials::NanAtNegativeZero ? 0 : -1;
  std::int32_t highest = 0;
  std::int32_t underflowed = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(values[i]);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    const std::int32_t subnormal = std::bit_cast<std::int32_t>(std::bit_cast<float>(magnitude) +
                                                               std::bit_cast<float>(aligner)) -
                                   aligner;
    const auto normal = static_cast<std::int32_t>(
        (magnitude + rounder + (magnitude >> dropped_bits & 1)) >> dropped_bits);
    const std::int32_t is_subnormal =
        HasOwnSubnormals && static_cast<std::int32_t>(magnitude) < least_normal ? -1 : 0;
    const std::int32_t code = (subnormal & is_subnormal) | (normal & ~is_subnormal);
    highest = code > highest ? code : highest;
    underflowed += (code == 0 ? 1 : 0) - (magnitude == 0 ? 1 : 0);
    const auto sign = static_cast<std::int32_t>((bits ^ magnitude) >> sign_shift);
    const auto stored =
        static_cast<Code>(code | (sizeof(Code) == 1 && code == unsigned_code ? 0 : sign));
    std::memcpy(out + i * sizeof(Code), &stored, sizeof(Code));
  }
  losses.underflowed = underflowed;
  return highest <= largest;
}

bool narrow_finite(std::span<const float> values, DType dtype, std::byte* out, CastLosses& losses) {
  const FloatFormat format = float_format_of(dtype);
  if (dtype == DType::BFloat16) {
    return narrow_finite_as<std::uint16_t, false>(values, format, out, losses);
  }
  return dtype == DType::Float16
             ? narrow_finite_as<std::uint16_t, true>(values, format, out, losses)
             : narrow_finite_as<std::uint8_t, true>(values, format, out, losses);
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

std::optional<CastLosses> narrow_floats(std::span<const float> values, DType dtype,
                                        std::byte* out) {
  const FloatFormat format = float_format_of(dtype);
  const std::size_t width = unpacked_width(dtype);
  CastLosses losses;
  // A bare power of two has no subnormals to round among.
  const bool takes_all_singly = format.specials == FloatFormat::Specials::ExponentOnly;
  if (!takes_all_singly && TENSPECT_DISPATCH(narrow_finite)(values, dtype, out, losses)) {
    return losses;
  }
  const float largest =
      decode_small_float(dtype, static_cast<std::uint16_t>(format.largest_finite_code()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (takes_all_singly || !(std::abs(values[i]) <= largest)) {
      const std::optional<std::uint16_t> code = encode_small_float(dtype, values[i]);
      if (!code) {
        return std::nullopt;
      }
      std::memcpy(out + i * width, &*code, width);
    }
  }
  return losses;
}

}  // namespace tenspect
#endif
