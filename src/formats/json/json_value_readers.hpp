#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "base/byte_order.hpp"
#include "formats/text/plain_number.hpp"
#include "tenspect/dtype.hpp"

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

template <class Integer>
[[gnu::always_inline]] inline const char* read_json_integer(const char* start,
                                                            const char* /*text_end*/,
                                                            DType /*dtype*/, std::byte* element) {
  const char* first = start + (*start == '-' ? 1 : 0);
  std::uint64_t digits = 0;
  const char* end = plain_number::append_whole_part(first, digits);
  const auto value = static_cast<std::int64_t>(first == start ? digits : 0 - digits);
  if (end == nullptr || end - first > plain_number::kWordDigits || digits > INT64_MAX ||
      *end == '.' || (*end | 0x20) == 'e' || !std::in_range<Integer>(value)) {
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

}  // namespace tenspect
