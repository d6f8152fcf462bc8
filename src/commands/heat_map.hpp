#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tenspect/tensor.hpp"

namespace tenspect {

struct GridSize {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  friend bool operator==(const GridSize&, const GridSize&) = default;
};

/// What a cell tells of its block of elements. None lets a lone outlier disappear.
enum class HeatQuantity : std::uint8_t {
  /// The value that lies farthest from what is typical of the tensor.
  Value,
  /// The largest magnitude: for complex numbers, and where most blocks hold both signs.
  Magnitude,
  /// The largest `|actual - expected|`.
  Error,
};

/// A tensor of any rank, laid out row-major as a matrix and pooled in blocks to fit a grid.
struct HeatMap {
  HeatQuantity quantity = HeatQuantity::Value;
  Shape shape;
  /// This many leading axes run down the matrix and the others across, whichever split is the
  /// squarest. It is 0 for a vector, which wraps into rows.
  std::size_t row_axes = 0;
  GridSize matrix;
  /// The elements that one cell stands for; fewer at the far edges.
  GridSize block;
  GridSize grid;
  /// Row-major. A block with a NaN is NaN, else one with an infinity is infinite.
  /// The last row of a wrapped vector may be short.
  std::vector<double> cells;
};

// Each takes one pass, on all cores, in flat memory, and calls `finish_work` for the (expected)
// tensor. They throw `Error` if a tensor is empty or its values cannot be read.

/// Also throws past `kRepeatLimit`.
[[nodiscard]] HeatMap heat_map(const Tensor& tensor, GridSize largest_grid);

/// For tensors of one shape and any dtypes. NaN equals NaN, and an infinity only itself.
[[nodiscard]] HeatMap error_heat_map(const Tensor& expected, const Tensor& actual,
                                     GridSize largest_grid);

}  // namespace tenspect
