#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "base/wide.hpp"

namespace tenspect {

/// What one fused pass learns about a block of values.
struct PowerSums {
  std::int64_t finite_count = 0;
  std::int64_t nan_count = 0;
  std::int64_t zero_count = 0;
  // These cover the finite values.
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  /// Both are of `(value - shift) * scale`, and are taken in float64.
  double sum = 0;
  double sum_of_squares = 0;
};

/// `shift` is one of the finite values, if there is any. Float32 values need no scale but 1.
[[nodiscard]] PowerSums power_sums(std::span<const float> values, double shift, double scale);
[[nodiscard]] PowerSums power_sums(std::span<const double> values, double shift, double scale);

/// With a shift of 0, straight from the bits of up to 65,535 values. Empty if any is not finite.
[[nodiscard]] std::optional<PowerSums> bfloat16_power_sums(std::span<const std::uint16_t> bits);

struct IntegerRange {
  Wide min;
  Wide max;
  std::int64_t zero_count;
};

/// Writes how far each value is above the least. There is at least one.
IntegerRange distances_from_min(std::span<const std::int64_t> values, std::span<double> distances);
IntegerRange distances_from_min(std::span<const std::uint64_t> values, std::span<double> distances);

/// 0 if no value is finite.
[[nodiscard]] double first_finite(std::span<const float> values);
[[nodiscard]] double first_finite(std::span<const double> values);

}  // namespace tenspect
