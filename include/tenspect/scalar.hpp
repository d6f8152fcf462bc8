#pragma once

#include <cstdint>
#include <variant>

namespace tenspect {

struct Complex {
  double real = 0;
  double imag = 0;
  friend bool operator==(const Complex&, const Complex&) = default;
};

/// One element of any dtype, exactly.
using Scalar = std::variant<bool, std::int64_t, std::uint64_t, double, Complex>;

}  // namespace tenspect
