#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/moments.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// The moments of each column of a matrix that comes some rows at a time, a column to a lane.
class ColumnSums {
 public:
  ColumnSums(DType dtype, std::size_t column_count);

  /// Whether float64 holds these elements and their squares, which `add` relies on.
  [[nodiscard]] static bool can_take(DType dtype, const std::byte* elements, std::size_t count);

  /// Takes whole rows of unpacked elements, which are aligned to their width.
  void add(const std::byte* elements, std::size_t row_count);
  /// Zeros are not counted.
  [[nodiscard]] Moments of_column(std::size_t column) const;

 private:
  void add_lanes(const std::byte* elements, std::size_t row_count, std::size_t lane_count);
  [[nodiscard]] Moments of_lane(std::size_t lane) const;

  DType dtype_;
  std::size_t column_count_;
  /// A multiple of `column_count_`: short rows lie side by side, to fill the vectors.
  std::size_t lane_count_;
  std::int64_t full_row_count_ = 0;
  /// Blocks of lanes, each with all that is summed of them.
  std::vector<double> sums_;
};

}  // namespace tenspect
