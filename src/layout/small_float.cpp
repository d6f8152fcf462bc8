#include "layout/small_float.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tenspect {
namespace {

using Specials = FloatFormat::Specials;

std::optional<unsigned> non_finite_code(const FloatFormat& format, double value) {
  const unsigned sign = std::signbit(value) ? format.sign_bit() : 0;
  const unsigned past_finite = format.largest_finite_code() + 1;
  if (format.specials == Specials::Ieee) {
    return sign | past_finite | (std::isnan(value) ? 1U << (format.mantissa_bits - 1) : 0);
  }
  if (std::isinf(value) || format.specials == Specials::None) {
    return std::nullopt;
  }
  return format.specials == Specials::NanAtTop ? sign | past_finite : past_finite;
}

/// The code nearest to a finite magnitude, as if the exponent had no upper bound.
std::int64_t rounded_code(const FloatFormat& format, double magnitude) {
  constexpr int kFractionBits = 52;
  constexpr std::uint64_t kHiddenBit = std::uint64_t{1} << kFractionBits;
  const auto bits = std::bit_cast<std::uint64_t>(magnitude);
  const int exponent = static_cast<int>(bits >> kFractionBits) - 1023;
  const int least_exponent = (format.specials == Specials::ExponentOnly ? 0 : 1) - format.bias;
  const int kept_exponent = std::max(exponent, least_exponent);
  const int shift = std::min(kFractionBits - format.mantissa_bits + kept_exponent - exponent, 62);
  const std::uint64_t significand = (bits & (kHiddenBit - 1)) | kHiddenBit;
  const std::uint64_t to_even = (std::uint64_t{1} << (shift - 1)) - 1 + (significand >> shift & 1);
  const auto steps = static_cast<std::int64_t>((significand + to_even) >> shift);
  // A significand that rounds up to 2 carries into the exponent by itself.
  return std::max<std::int64_t>(
      0, std::int64_t{kept_exponent + format.bias - 1} * (1 << format.mantissa_bits) + steps);
}

}  // namespace

FloatFormat float_format_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Float16:           return {5, 10, 15, Specials::Ieee};
    case DType::BFloat16:          return {8, 7, 127, Specials::Ieee};
    case DType::Float8E4M3FN:      return {4, 3, 7, Specials::NanAtTop};
    case DType::Float8E4M3FNUZ:    return {4, 3, 8, Specials::NanAtNegativeZero};
    case DType::Float8E5M2:        return {5, 2, 15, Specials::Ieee};
    case DType::Float8E5M2FNUZ:    return {5, 2, 16, Specials::NanAtNegativeZero};
    case DType::Float8E8M0FNU:     return {8, 0, 127, Specials::ExponentOnly};
    case DType::Float8E4M3:        return {4, 3, 7, Specials::Ieee};
    case DType::Float8E3M4:        return {3, 4, 3, Specials::Ieee};
    case DType::Float8E4M3B11FNUZ: return {4, 3, 11, Specials::NanAtNegativeZero};
    case DType::Float6E2M3FN:      return {2, 3, 1, Specials::None};
    case DType::Float6E3M2FN:      return {3, 2, 3, Specials::None};
    case DType::Float4E2M1FN:      return {2, 1, 1, Specials::None};
    default:                       return {};
  }
  // clang-format on
}

bool is_small_float(DType dtype) { return float_format_of(dtype).exponent_bits != 0; }

float decode_small_float(DType dtype, std::uint16_t bits) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const FloatFormat format = float_format_of(dtype);
  const unsigned code = bits & (format.sign_bit() - 1);
  const float sign = (bits & format.sign_bit()) != 0 ? -1.0F : 1.0F;
  if (code > format.largest_finite_code()) {
    const bool is_infinite =
        format.specials == Specials::Ieee && code == format.largest_finite_code() + 1;
    return std::copysign(is_infinite ? std::numeric_limits<float>::infinity() : kNan, sign);
  }
  if (format.specials == Specials::NanAtNegativeZero && code == 0 && sign < 0) {
    return kNan;
  }
  const int exponent = static_cast<int>(code >> format.mantissa_bits);
  if (format.specials == Specials::ExponentOnly) {
    return std::ldexp(1.0F, exponent - format.bias);
  }
  const unsigned hidden_bit = 1U << format.mantissa_bits;
  const unsigned significand = (code & (hidden_bit - 1)) | (exponent > 0 ? hidden_bit : 0);
  return sign * std::ldexp(static_cast<float>(significand),
                           std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

std::optional<std::uint16_t> encode_small_float(DType dtype, double value) {
  const FloatFormat format = float_format_of(dtype);
  if (!std::isfinite(value)) {
    return non_finite_code(format, value);
  }
  const std::int64_t code = rounded_code(format, std::fabs(value));
  if (code > format.largest_finite_code() ||
      (format.specials == Specials::ExponentOnly && value <= 0)) {
    return std::nullopt;
  }
  const bool is_negative =
      std::signbit(value) && (code != 0 || format.specials != Specials::NanAtNegativeZero);
  return static_cast<std::uint16_t>(code | (is_negative ? format.sign_bit() : 0));
}

}  // namespace tenspect
