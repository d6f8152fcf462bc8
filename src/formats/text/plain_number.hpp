#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>

#include "base/byte_order.hpp"
#include "base/digits.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {

// The fast path for numbers as programs write them. It is inline because a call costs as much as
// a short number. The text lies in a buffer that ends in a zero byte, at or after `text_end`.

struct PlainNumber {
  /// Null if the text is left to the functions of decimal.hpp.
  const char* end = nullptr;
  /// Correctly rounded; exact for an integer.
  double value = 0;
  /// Written with neither a point nor an exponent.
  bool is_integer = false;
};

namespace plain_number {

/// So many digits always fit a float64 exactly, and a uint64.
inline constexpr std::ptrdiff_t kDoubleDigits = 15;
inline constexpr std::ptrdiff_t kWordDigits = 19;

template <class Number, std::size_t Count>
constexpr std::array<Number, Count> powers_of(Number base) {
  std::array<Number, Count> powers{1};
  for (std::size_t i = 1; i < Count; ++i) {
    powers[i] = powers[i - 1] * base;
  }
  return powers;
}

// Each table ends with the last power that its type holds exactly.
inline constexpr auto kWordFives = powers_of<std::uint64_t, 28>(5);
inline constexpr auto kDoubleTens = powers_of<double, 23>(10);

/// Appends the digits at `cursor` to `value`, which may wrap, and returns their end.
inline const char* append_digits(const char* cursor, std::uint64_t& value) {
  for (; is_decimal_digit(*cursor); ++cursor) {
    value = value * 10 + static_cast<std::uint64_t>(*cursor - '0');
  }
  return cursor;
}

/// As `append_digits`, but four at a time while it can.
inline const char* append_many_digits(const char* cursor, const char* text_end,
                                      std::uint64_t& value) {
  constexpr std::uint32_t kEachByte = 0x01010101;
  for (; text_end - cursor >= 4; cursor += 4) {
    const std::uint32_t digits = load<std::uint32_t>(cursor) ^ ('0' * kEachByte);
    if (((digits | (digits + (0x80 - 10) * kEachByte)) & (0x80 * kEachByte)) != 0) {
      break;  // Some byte is above 9.
    }
    // Neighbouring digits merge into two pairs, and those into one number.
    const std::uint32_t pairs = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff;
    value = value * 10000 + ((pairs * (100 << 16 | 1)) >> 16);
  }
  return append_digits(cursor, value);
}

/// `digits / 10^places`, correctly rounded. `digits` is not 0, and `places` is in `kWordFives`.
inline double long_quotient(std::uint64_t digits, std::ptrdiff_t places) {
  const int digits_shift = std::countl_zero(digits);
  const int divisor_shift = std::countl_zero(kWordFives[places]);
  const std::uint64_t divisor = kWordFives[places] << divisor_shift;
  const __uint128_t dividend = __uint128_t{digits << digits_shift} << 62;
  const auto quotient = static_cast<std::uint64_t>(dividend / divisor);
  // The quotient has nine bits to spare, so its lowest can stand for the whole remainder.
  const bool has_remainder = quotient * divisor != static_cast<std::uint64_t>(dividend);
  const std::int64_t exponent = divisor_shift - digits_shift - 62 - places;
  return static_cast<double>(static_cast<std::int64_t>(quotient | (has_remainder ? 1 : 0))) *
         std::bit_cast<double>((exponent + 1023) << 52);
}

/// Appends the digits before the point. Null unless there are some, with no leading zero.
inline const char* append_whole_part(const char* start, std::uint64_t& value) {
  const char* end = append_digits(start, value);
  return end == start + 1 || (end != start && *start != '0') ? end : nullptr;
}

/// Subtracts the exponent after the "e" at `mark` from `places`. Null unless it has 1 to 4 digits.
inline const char* apply_exponent(const char* mark, std::ptrdiff_t& places) {
  const char* start = mark + (mark[1] == '-' || mark[1] == '+' ? 2 : 1);
  std::uint64_t magnitude = 0;
  const char* end = append_digits(start, magnitude);
  if (end == start || end - start > 4) {
    return nullptr;
  }
  places += static_cast<std::ptrdiff_t>(magnitude) * (mark[1] == '-' ? 1 : -1);
  return end;
}

}  // namespace plain_number

/// Reads a number that is spelled as JSON asks. It declines integers of more than 15 digits, and
/// values that overflow or underflow. Whatever follows the number is for the caller to check.
[[gnu::always_inline]] inline PlainNumber read_plain_number(const char* start,
                                                            const char* text_end) {
  using namespace plain_number;
  const auto sign = static_cast<std::uint64_t>(*start == '-');
  std::uint64_t digits = 0;
  const char* const point = append_whole_part(start + sign, digits);
  if (point == nullptr) {
    return {};
  }
  const std::ptrdiff_t whole_count = point - (start + sign) - (start[sign] == '0' ? 1 : 0);
  const char* end = *point == '.' ? append_many_digits(point + 1, text_end, digits) : point;
  if (end == point + 1) {
    return {};
  }
  std::ptrdiff_t places = end == point ? 0 : end - point - 1;
  const std::ptrdiff_t count = whole_count + places;
  end = (*end | 0x20) == 'e' ? apply_exponent(end, places) : end;
  if (end == nullptr || (end == point && count > kDoubleDigits)) {
    return {};
  }

  double magnitude = 0;
  if (count <= kDoubleDigits && places >= 0 && places < std::ssize(kDoubleTens)) {
    // Both sides are exact, so the division rounds correctly.
    magnitude = static_cast<double>(static_cast<std::int64_t>(digits)) / kDoubleTens[places];
  } else if (count <= kWordDigits && places >= 0 && places < std::ssize(kWordFives)) {
    magnitude = digits == 0 ? 0 : long_quotient(digits, places);
  } else if (double far = 0; std::from_chars(start + sign, end, far).ec == std::errc{}) {
    magnitude = far;
  } else {
    return {};
  }
  return {end, std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | sign << 63),
          end == point};
}

}  // namespace tenspect
