#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tenspect/scalar.hpp"

namespace tenspect {

/// What the text of one cell is, by itself.
enum class CellKind : std::uint8_t {
  Empty,
  /// "NA", "null", a spreadsheet's error value such as "#NUM!", and the like.
  Missing,
  /// Words, names and dates.
  Text,
  /// Stands for a number but is not one, such as "1 234", "12%" or "about 1.5".
  NearNumber,
  Bool,
  Integer,
  /// With a point or an exponent; also NaN and the infinities.
  Float,
  /// With a decimal comma.
  CommaFloat,
  /// As NumPy prints one: "(1+2j)".
  Complex,
};

[[nodiscard]] constexpr bool is_number(CellKind kind) { return kind >= CellKind::Bool; }
[[nodiscard]] constexpr bool is_text(CellKind kind) {
  return kind == CellKind::Text || kind == CellKind::NearNumber;
}

/// `text` is trimmed and without its quotes, here and below.
[[nodiscard]] CellKind kind_of_cell(std::string_view text);

/// For a `Bool` or an `Integer`: as int64, else as uint64; empty if it fits neither.
[[nodiscard]] std::optional<Scalar> integer_in_cell(std::string_view text, CellKind kind);
/// For any kind but text; NaN where there is no value. Empty if a finite value overflows.
[[nodiscard]] std::optional<Complex> value_in_cell(std::string_view text, CellKind kind);

/// Whether the only point or comma could also separate thousands, as in "1,234" but not "0,234".
[[nodiscard]] bool could_be_thousands(std::string_view text);
/// Whether a `NearNumber` is digits with separators between them, as in "1,234,567" or "1 234".
[[nodiscard]] bool has_digit_groups(std::string_view text);

}  // namespace tenspect
