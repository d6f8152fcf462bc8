#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "base/byte_order.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/plain_number.hpp"
#include "layout/small_float.hpp"

namespace tenspect {

// The fast path for one value of each dtype. A reader writes the value at `start` to `element`
// and returns its end, or returns null to leave it to `store_token`.

using JsonValueReader = const char* (*)(const char* start, const char* text_end, DType dtype,
                                        std::byte* element);

template <class Float>
const char* read_json_nan(const char* start, const char* text_end, std::byte* element) {
  store(element, std::numeric_limits<Float>::quiet_NaN());
  for (const std::string_view word : {"NaN", "null", "\"NaN\""}) {
    if (std::string_view(start, text_end).starts_with(word)) {
      return start + word.size();
    }
  }
  return nullptr;
}

inline const char* read_json_float64(const char* start, const char* text_end, DType /*dtype*/,
                                     std::byte* element) {
  const PlainNumber number = read_plain_number(start, text_end);
  store(element, number.value);
  return number.end != nullptr ? number.end : read_json_nan<double>(start, text_end, element);
}

inline const char* read_json_float32(const char* start, const char* text_end, DType /*dtype*/,
                                     std::byte* element) {
  const PlainNumber number = read_plain_number(start, text_end);
  if (number.end == nullptr) {
    return read_json_nan<float>(start, text_end, element);
  }
  // Rounding twice is rounding once, except at a tie between two float32 values.
  constexpr std::uint64_t kHalfStep = std::uint64_t{1} << 28;
  const bool is_tie =
      (std::bit_cast<std::uint64_t>(number.value) & (2 * kHalfStep - 1)) == kHalfStep;
  const bool is_normal = std::abs(number.value) >= std::numeric_limits<float>::min() &&
                         std::abs(number.value) <= std::numeric_limits<float>::max();
  if (is_tie || (!is_normal && number.value != 0)) {
    return nullptr;
  }
  store(element, static_cast<float>(number.value));
  return number.end;
}

/// `Code` is the unsigned integer of an unpacked element's width.
template <class Code>
const char* read_json_small_float(const char* start, const char* text_end, DType dtype,
                                  std::byte* element) {
  const PlainNumber number = read_plain_number(start, text_end);
  if (number.end == nullptr) {
    return nullptr;
  }
  const std::optional<std::uint16_t> code =
      encode_small_float(dtype, safe_to_round_again({start, number.end}, number.value, dtype));
  store(element, static_cast<Code>(code.value_or(0)));
  return code ? number.end : nullptr;
}

template <class Integer>
const char* read_json_integer(const char* start, const char* /*text_end*/, DType /*dtype*/,
                              std::byte* element) {
  constexpr std::ptrdiff_t kDigitsThatFit = 18;
  const char* first = start + (*start == '-' ? 1 : 0);
  std::uint64_t digits = 0;
  const char* end = plain_number::append_whole_part(first, digits);
  const auto value = static_cast<std::int64_t>(first == start ? digits : 0 - digits);
  if (end == nullptr || end - first > kDigitsThatFit || *end == '.' || (*end | 0x20) == 'e' ||
      !std::in_range<Integer>(value)) {
    return nullptr;
  }
  store(element, static_cast<Integer>(value));
  return end;
}

inline const char* read_json_bool(const char* start, const char* text_end, DType /*dtype*/,
                                  std::byte* element) {
  const std::string_view word = *start == 't' ? "true" : "false";
  store(element, *start == 't');
  return std::string_view(start, text_end).starts_with(word) ? start + word.size() : nullptr;
}

/// For the dtypes that have no fast path.
inline const char* read_no_json_value(const char* /*start*/, const char* /*text_end*/,
                                      DType /*dtype*/, std::byte* /*element*/) {
  return nullptr;
}

}  // namespace tenspect
