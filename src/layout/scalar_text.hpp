#pragma once

#include <string>

#include "base/wide.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// The fewest digits that read back as the same value of `dtype`, as NumPy prints a scalar:
/// "0.1", "3.0", "1e-25", "nan", "-inf", "True", "1.0+2.0j".
[[nodiscard]] std::string scalar_text(DType dtype, const Scalar& value);

/// The float64 nearest to those fewest digits: 0.1 for the float32 0.10000000149011612.
[[nodiscard]] double shortest_decimal(DType dtype, double value);

/// The nearest float64; the magnitude of a complex number.
[[nodiscard]] double to_double(const Scalar& value);

/// As `to_double`, but exact for every integer.
[[nodiscard]] Wide exact_value(const Scalar& value);

/// Reads a number as people type it: "-100", "1e-3", "nan", "-inf", "true". Integers stay exact
/// over all 64 bits. Throws `Error` on anything else.
[[nodiscard]] Scalar parse_scalar(std::string_view text);

}  // namespace tenspect
