#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tenspect/scalar.hpp"

namespace tenspect {

// A *decimal* is an optional "-", digits with an optional point, and an optional exponent.

/// Whether all of `text` is a decimal.
[[nodiscard]] bool is_decimal(std::string_view text);
/// Whether a decimal has neither a point nor an exponent.
[[nodiscard]] bool is_written_as_integer(std::string_view decimal);

/// NaN or an infinity, with an optional "-", as any C library, Python, YAML or Java spells it:
/// "nan", "-nan(ind)", "NaNQ", "1.#QNAN0", "Infinity", "-1.#INF", ".inf". Else empty.
[[nodiscard]] std::optional<double> non_finite_value(std::string_view text);

/// The nearest float64, which is zero for a tiny value; empty if it would be infinite.
[[nodiscard]] std::optional<double> nearest_double(std::string_view decimal);

/// The exact value as int64, else as uint64; empty if it has a fraction or fits neither.
[[nodiscard]] std::optional<Scalar> exact_integer(std::string_view decimal);

/// -1, 0 or 1 as the magnitude of `decimal` is less than, exactly or more than that of `value`,
/// which is finite. Slow.
[[nodiscard]] int compare_magnitudes(std::string_view decimal, double value);

/// Whether `decimal` is written as an integer that `nearest`, its float64, does not equal.
[[nodiscard]] bool is_rounded_integer(std::string_view decimal, double nearest);

}  // namespace tenspect
