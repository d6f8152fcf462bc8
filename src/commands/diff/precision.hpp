#pragma once

#include <algorithm>
#include <cmath>

#include "base/wide.hpp"
#include "commands/diff/sample.hpp"
#include "tenspect/compare.hpp"

namespace tenspect {

/// The error that rounding may have left in a value `x`: `relative * |x| + absolute`.
/// That is one unit in the last place, which covers two roundings to nearest.
struct Precision {
  double relative = 0;
  double absolute = 0;

  /// Whether it is that of a float of 16 bits or fewer.
  [[nodiscard]] bool is_coarse() const { return relative >= 0x1p-10; }
};

struct PairPrecision {
  Precision expected;
  Precision actual;

  [[nodiscard]] double relative() const { return std::max(expected.relative, actual.relative); }
  /// In ACTUAL's units, where it is `scale` times EXPECTED.
  [[nodiscard]] double absolute(double scale = 1) const {
    return actual.absolute + std::abs(scale) * expected.absolute;
  }
  [[nodiscard]] Wide at(Wide size) const { return relative() * size + absolute(); }
};

/// One unit in the last place of a real float; nothing for any other dtype.
[[nodiscard]] Precision last_place_of(DType dtype);

/// From the dtypes, and from the finite `sample` where it shows that values were once narrower.
[[nodiscard]] PairPrecision precision_of(const Tensor& expected, const Tensor& actual,
                                         const PairSample& sample);

/// `tolerance` with room for `rounding`, on values whose root mean square is `rms`.
[[nodiscard]] Tolerance widened_by(Tolerance tolerance, Precision rounding, Wide rms);

}  // namespace tenspect
