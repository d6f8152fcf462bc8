#pragma once

#include <cstdint>
#include <limits>

namespace tenspect {

// Arithmetic on numbers that came from outside. Each throws `Error` instead of overflowing.

[[noreturn]] void fail_overflow(std::int64_t left, char operation, std::int64_t right);
[[noreturn]] void fail_overflow(std::uint64_t value);

[[nodiscard]] inline std::int64_t checked_add(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) {
    fail_overflow(left, '+', right);
  }
  return sum;
}

[[nodiscard]] inline std::int64_t checked_subtract(std::int64_t left, std::int64_t right) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(left, right, &difference)) {
    fail_overflow(left, '-', right);
  }
  return difference;
}

[[nodiscard]] inline std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) {
    fail_overflow(left, '*', right);
  }
  return product;
}

[[nodiscard]] inline std::int64_t checked_signed(std::uint64_t value) {
  if (value > static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max())) {
    fail_overflow(value);
  }
  return static_cast<std::int64_t>(value);
}

/// For `count >= 0` and `size > 0`; never overflows.
[[nodiscard]] constexpr std::int64_t divide_rounding_up(std::int64_t count, std::int64_t size) {
  return count / size + (count % size != 0 ? 1 : 0);
}

}  // namespace tenspect
