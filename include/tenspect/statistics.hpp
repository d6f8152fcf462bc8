#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "tenspect/scalar.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A summary of the finite values.
struct FiniteSummary {
  /// Exact: integers stay integers, and bool counts as 0 and 1.
  Scalar min;
  Scalar max;
  double mean = 0;
  /// Of the population.
  double standard_deviation = 0;
  /// Counts in equal bins from `min` to `max`, for a glance at the distribution. Above 4,096
  /// elements they count a fixed sample, and `min` and `max` themselves.
  std::array<std::uint16_t, 12> sketch{};
};

/// Complex tensors are summarised by magnitude.
struct Statistics {
  /// Empty if no value is finite.
  std::optional<FiniteSummary> finite;
  std::int64_t nan_count = 0;
  std::int64_t infinity_count = 0;
  std::int64_t zero_count = 0;
};

/// One pass, on all cores, in flat memory. The result does not depend on the thread count.
/// Throws `Error` if the values cannot be read.
[[nodiscard]] Statistics statistics(const Tensor& tensor);

}  // namespace tenspect
