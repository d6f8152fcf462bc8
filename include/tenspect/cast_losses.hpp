#pragma once

#include <cstdint>

namespace tenspect {

/// What a cast did to values, beyond rounding a float to a nearby float.
struct CastLosses {
  /// Values that became zero in a float type.
  std::int64_t underflowed = 0;
  /// Integers that a float type rounded.
  std::int64_t changed_integers = 0;
  /// Floats that lost a fraction in an integer type.
  std::int64_t rounded_fractions = 0;

  CastLosses& operator+=(const CastLosses& other) {
    underflowed += other.underflowed;
    changed_integers += other.changed_integers;
    rounded_fractions += other.rounded_fractions;
    return *this;
  }
  friend bool operator==(const CastLosses&, const CastLosses&) = default;
};

}  // namespace tenspect
