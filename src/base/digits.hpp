#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace tenspect {

[[nodiscard]] constexpr bool is_decimal_digit(char character) {
  return character >= '0' && character <= '9';
}

/// What `std::from_chars` reads, with its base or format; empty unless all of `text` is a number
/// that fits.
template <class Number, class... Notation>
[[nodiscard]] std::optional<Number> whole_text_as(std::string_view text, Notation... notation) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, notation...);
  return error == std::errc{} && rest == end ? std::optional(number) : std::nullopt;
}

}  // namespace tenspect
