#pragma once

#include <cstdint>
#include <optional>

#include "tenspect/dtype.hpp"

namespace tenspect {

// Floats of 16 bits and fewer, one value at a time. `dtype` must be one of them.

[[nodiscard]] bool is_small_float(DType dtype);

/// Exact: every such value fits a float32.
[[nodiscard]] float decode_small_float(DType dtype, std::uint16_t bits);

/// Rounds once, to nearest even. Empty where a finite value would overflow, and where `dtype`
/// has no code for an infinity, a NaN, a zero or a negative number that it is given.
[[nodiscard]] std::optional<std::uint16_t> encode_small_float(DType dtype, double value);

}  // namespace tenspect
