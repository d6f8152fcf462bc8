#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tenspect/dtype.hpp"

namespace tenspect {

// One value in a list of numbers, the careful way. The common spellings have a fast path in
// json_number_runs.cpp.

enum class JsonToken : std::uint8_t {
  Invalid,
  Bool,
  Integer,
  /// With a point or an exponent.
  Float,
  /// NaN or an infinity in any spelling, and `null`.
  NonFinite,
};

/// Whether `word` is "NaN", "Infinity" or "-Infinity".
[[nodiscard]] bool is_non_finite_word(std::string_view word);

/// The unquoted word or the quoted non-finite word at `position`; empty if there is neither.
/// The text ends in a zero byte.
[[nodiscard]] std::string_view json_token_at(const char* position);

[[nodiscard]] JsonToken kind_of_token(std::string_view token);

/// A float64 that rounds to the same value of a narrower `dtype` as `decimal` does. That is
/// `nearest` itself, unless it landed on a tie that the text is not on.
[[nodiscard]] double safe_to_round_again(std::string_view decimal, double nearest, DType dtype);

/// Writes a valid token as an unpacked element of a bool, integer or float dtype, rounding once.
/// Returns false if the dtype cannot hold it.
[[nodiscard]] bool store_token(std::string_view token, DType dtype, std::byte* element);

}  // namespace tenspect
