#pragma once

#include <limits>

namespace tenspect {

/// Holds every 64-bit integer, and the square of every float64.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64 &&
              std::numeric_limits<Wide>::max_exponent >= 16384);

}  // namespace tenspect
