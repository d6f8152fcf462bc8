#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tenspect/scalar.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// Where a tensor's values lie. Like `statistics`, each of these reads any layout and dtype on all
// cores in flat memory, takes a complex number by its magnitude, and gives one result whatever the
// thread count. Each throws `Error` if the values cannot be read, or past one of docs/limits.md.

/// Of the elements that share one index along an axis.
struct SliceStatistics {
  struct Finite {
    /// Exact: integers stay integers, and bool counts as 0 and 1.
    Scalar min;
    Scalar max;
    double mean = 0;
    /// Of the population.
    double standard_deviation = 0;
    /// Euclidean.
    double norm = 0;
  };

  /// Empty if no value is finite.
  std::optional<Finite> finite;
  std::int64_t nan_count = 0;
  std::int64_t infinity_count = 0;
};

/// One `SliceStatistics` for each index along an axis, held in 48 bytes each.
class AxisStatistics {
 public:
  /// One pass. A negative axis counts from the end.
  AxisStatistics(const Tensor& tensor, std::int64_t axis);

  /// Counted from 0.
  [[nodiscard]] std::size_t axis() const noexcept { return axis_; }
  /// The extent of the axis.
  [[nodiscard]] std::size_t size() const noexcept { return slices_.size(); }
  /// The elements of one slice.
  [[nodiscard]] std::int64_t slice_element_count() const noexcept { return slice_element_count_; }
  [[nodiscard]] SliceStatistics operator[](std::size_t index) const;

 private:
  struct Packed {
    /// The bits of a 64-bit integer or float.
    std::uint64_t min = 0;
    std::uint64_t max = 0;
    double mean = 0;
    double standard_deviation = 0;
    std::int64_t nan_count = 0;
    std::int64_t infinity_count = 0;
  };

  DType dtype_;
  std::size_t axis_;
  std::int64_t slice_element_count_ = 0;
  std::vector<Packed> slices_;
};

struct IndexedValue {
  Index index;
  Scalar value;
};

/// The `count` finite values of largest magnitude, or all if there are fewer, in one pass. The
/// largest comes first, and among equals the first in row-major order.
[[nodiscard]] std::vector<IndexedValue> largest_values(const Tensor& tensor, std::int64_t count);

/// One value for each of `fractions`, which are from 0 to 1: exactly what `np.quantile` gives for
/// the finite values as float64, or NaN if there is none. After the pass of `statistics`, it takes
/// one more for dtypes of up to 16 bits, and two or three for most others.
[[nodiscard]] std::vector<double> quantiles(const Tensor& tensor,
                                            std::span<const double> fractions);

}  // namespace tenspect
