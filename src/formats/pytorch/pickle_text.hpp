#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tenspect {

// The lines of text in which pickle protocols 0 and 1 write strings and numbers.

/// The bytes of Python 2's `repr` of a str.
[[nodiscard]] std::string unquoted_pickle_string(std::string_view line);
/// UTF-8, from the codec "raw-unicode-escape".
[[nodiscard]] std::string unescaped_pickle_text(std::string_view line);
/// A decimal integer in two's complement, little-endian, in at least 9 bytes; empty if `digits` is
/// not one.
[[nodiscard]] std::optional<std::string> big_integer_bytes(std::string_view digits);
/// As `repr` or `Decimal` writes it, NaN and infinities included.
[[nodiscard]] std::optional<double> python_float(std::string_view text);

}  // namespace tenspect
