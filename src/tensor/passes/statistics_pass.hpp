#pragma once

#include <functional>
#include <optional>

#include "layout/tiling.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {

struct StatisticsPass {
  Statistics statistics;
  /// Small boxes that hold the first NaN and the first infinity in row-major order. Known only
  /// where the pass ran in that order.
  std::optional<Box> first_nan_tile;
  std::optional<Box> first_infinity_tile;
};

/// `statistics`, and what saves a second pass to locate a value that is not finite.
[[nodiscard]] StatisticsPass statistics_pass(const Tensor& tensor);
/// The same, but reads each value of a broadcast view once.
[[nodiscard]] StatisticsPass distinct_statistics_pass(const Tensor& tensor);
/// The same result, after `other_passes` have run on a stand-in for the tensor, which they must not
/// keep. Tiles that they read are summed on the way, and mostly none is left to read again.
[[nodiscard]] StatisticsPass statistics_after(
    const Tensor& tensor, const std::function<void(const Tensor&)>& other_passes);

}  // namespace tenspect
