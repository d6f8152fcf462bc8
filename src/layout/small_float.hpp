#pragma once

#include <cstdint>
#include <optional>

#include "tenspect/dtype.hpp"

namespace tenspect {

// Floats of 16 bits and fewer, one value at a time. `dtype` must be one of them.

/// The bit layout of a float.
struct FloatFormat {
  /// Which codes are not numbers.
  enum class Specials : std::uint8_t {
    /// The top exponent holds the infinities and the NaNs.
    Ieee,
    /// All ones is NaN, with either sign.
    NanAtTop,
    /// The code of negative zero is NaN.
    NanAtNegativeZero,
    None,
    /// A bare power of two, with no sign and no zero; all ones is NaN.
    ExponentOnly,
  };

  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::None;

  [[nodiscard]] unsigned sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  [[nodiscard]] unsigned largest_finite_code() const {
    const unsigned top = sign_bit() - 1;
    if (specials == Specials::Ieee) {
      return top - (1U << mantissa_bits);
    }
    return specials == Specials::NanAtTop || specials == Specials::ExponentOnly ? top - 1 : top;
  }
};

/// For any other dtype, one with no bits.
[[nodiscard]] FloatFormat float_format_of(DType dtype);
[[nodiscard]] bool is_small_float(DType dtype);

/// Exact: every such value fits a float32.
[[nodiscard]] float decode_small_float(DType dtype, std::uint16_t bits);

/// Rounds once, to nearest even. Empty where a finite value would overflow, and where `dtype`
/// has no code for an infinity, a NaN, a zero or a negative number that it is given.
[[nodiscard]] std::optional<std::uint16_t> encode_small_float(DType dtype, double value);

}  // namespace tenspect
