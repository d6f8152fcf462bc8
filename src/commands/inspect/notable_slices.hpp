#pragma once

#include <cstdint>
#include <vector>

#include "tenspect/distribution.hpp"

namespace tenspect {

/// A slice that lies far above the others.
struct OutlyingSlice {
  enum class Measure : std::uint8_t { Norm, Peak };

  std::int64_t index = 0;
  Measure measure = Measure::Norm;
  double value = 0;
  /// `value` over the median of the slices that are not dead.
  double ratio = 0;
};

/// The slices along an axis that a person would want named. Lists of indices rise.
struct NotableSlices {
  /// The farthest first.
  std::vector<OutlyingSlice> outliers;
  /// All zeros.
  std::vector<std::int64_t> dead;
  /// Not dead, but with under a hundredth of the median norm; far less where slices are tiny.
  std::vector<std::int64_t> faint;
  /// With several elements that are one value other than zero.
  std::vector<std::int64_t> constant;
  std::vector<std::int64_t> with_nan;
  std::vector<std::int64_t> with_infinity;
};

[[nodiscard]] NotableSlices notable_slices(const AxisStatistics& slices);

}  // namespace tenspect
