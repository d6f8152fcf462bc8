#include "commands/heat_map.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/wide.hpp"
#include "commands/heat_pool.hpp"
#include "commands/repeats.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/loaded_box.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kLongestUnwrappedVector = 32;

void lay_out_as_matrix(HeatMap& map, std::int64_t count, std::int64_t most_columns) {
  const Shape& shape = map.shape;
  const auto long_axes = std::count_if(shape.begin(), shape.end(), [](auto n) { return n > 1; });
  if (long_axes <= 1 && shape.size() != 2) {
    const auto side = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(count)));
    const auto shortest =
        static_cast<std::uint64_t>(std::min(kLongestUnwrappedVector, most_columns));
    const auto columns = static_cast<std::int64_t>(std::bit_ceil(std::max(side, shortest)));
    map.matrix = {divide_rounding_up(count, columns), std::min(count, columns)};
    return;
  }
  std::int64_t rows = 1;
  for (std::size_t axes = 1; axes < shape.size(); ++axes) {
    rows *= shape[axes - 1];
    if (axes == 1 || std::max(rows, count / rows) < std::max(map.matrix.rows, map.matrix.columns)) {
      map.row_axes = axes;
      map.matrix = {rows, count / rows};
    }
  }
}

/// A block that cut through a short innermost axis, such as RGB, would beat against it in stripes.
std::int64_t whole_periods(std::int64_t block, std::int64_t period) {
  return block > 1 && period <= 2 * block ? divide_rounding_up(block, period) * period : block;
}

/// A map that lacks only its cells.
HeatMap plan_heat_map(const Tensor& tensor, GridSize largest_grid) {
  static_cast<void>(readable_storage(tensor));
  if (tensor.element_count() == 0) {
    fail("shape {} has no elements to draw", list_text(tensor.shape()));
  }
  HeatMap map{.shape = tensor.shape()};
  lay_out_as_matrix(map, tensor.element_count(), largest_grid.columns);
  map.block = {divide_rounding_up(map.matrix.rows, largest_grid.rows),
               divide_rounding_up(map.matrix.columns, largest_grid.columns)};
  if (map.row_axes > 1) {
    map.block.rows = whole_periods(map.block.rows, map.shape[map.row_axes - 1]);
  }
  if (map.row_axes > 0 && map.row_axes + 1 < map.shape.size()) {
    map.block.columns = whole_periods(map.block.columns, map.shape.back());
  }
  map.grid = {divide_rounding_up(map.matrix.rows, map.block.rows),
              divide_rounding_up(map.matrix.columns, map.block.columns)};
  return map;
}

/// The median of the blocks' midpoints, which no outlier moves.
double typical_value(const std::vector<BlockRange>& ranges) {
  std::vector<double> midpoints;
  for (const BlockRange& range : ranges) {
    if (range.is_finite()) {
      midpoints.push_back(range.low / 2 + range.high / 2);
    }
  }
  if (midpoints.empty()) {
    return 0;
  }
  const auto middle = midpoints.begin() + std::ssize(midpoints) / 2;
  std::nth_element(midpoints.begin(), middle, midpoints.end());
  return *middle;
}

/// Where most blocks hold both signs, the sign of a block's extreme is noise.
bool are_signs_mixed(const std::vector<BlockRange>& ranges) {
  const auto mixed = std::count_if(ranges.begin(), ranges.end(), [](const BlockRange& range) {
    return range.low < 0 && range.high > 0;
  });
  return mixed > std::ssize(ranges) / 2;
}

std::vector<double> heat_cells_of(const std::vector<BlockRange>& ranges, HeatQuantity quantity) {
  const double centre = quantity == HeatQuantity::Value ? typical_value(ranges) : 0;
  std::vector<double> cells;
  cells.reserve(ranges.size());
  for (const BlockRange& range : ranges) {
    const bool is_low_farther = std::isinf(range.low) || centre - range.low > range.high - centre;
    const double extreme = is_low_farther ? range.low : range.high;
    if (range.has_nan) {
      cells.push_back(std::numeric_limits<double>::quiet_NaN());
    } else {
      cells.push_back(quantity == HeatQuantity::Value ? extreme : std::abs(extreme));
    }
  }
  return cells;
}

template <class Key>
std::vector<BlockRange> pool_keys(const Tensor& tensor, const HeatMap& map) {
  HeatPool<Key> pool(map, tensor.dtype());
  const Pass pass = plan_pass(tensor);
  const auto add_box = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const LoadedBox elements(tensor, box);
    pool.add_box(box, [&](std::size_t first, std::span<Key> keys) {
      Keys<Key>::of_elements(tensor.dtype(), elements.element(first), keys);
    });
    finish_work(packed_bytes(tensor.dtype(), box.element_count()));
  };
  parallel_for(pass.tiling.size(), add_box, pass.max_workers);
  return pool.ranges();
}

std::vector<BlockRange> pool_values(const Tensor& tensor, const HeatMap& map) {
  return with_key_type(tensor.dtype(), [&]<class Key>(Key) { return pool_keys<Key>(tensor, map); });
}

/// Pools a column-major matrix as its transpose, which saves moving each element.
std::vector<BlockRange> block_ranges_of(const Tensor& tensor, const HeatMap& map) {
  const Strides strides = readable_storage(tensor).access_strides(tensor.layout());
  if (tensor.rank() != 2 || std::abs(strides[0]) >= std::abs(strides[1])) {
    return pool_values(tensor, map);
  }
  const Tensor transposed = tensor.with_layout(tensor.layout().transposed(0, 1));
  HeatMap turned = map;
  turned.shape = transposed.shape();
  for (GridSize* size : {&turned.matrix, &turned.block, &turned.grid}) {
    std::swap(size->rows, size->columns);
  }
  const std::vector<BlockRange> by_column = pool_values(transposed, turned);
  std::vector<BlockRange> ranges(by_column.size());
  for (std::int64_t cell = 0; cell < std::ssize(ranges); ++cell) {
    ranges[cell] = by_column[cell % map.grid.columns * map.grid.rows + cell / map.grid.columns];
  }
  return ranges;
}

double heat_error(double expected, double actual) {
  const bool are_equal = expected == actual || (std::isnan(expected) && std::isnan(actual));
  return are_equal ? 0 : std::abs(actual - expected);
}

double heat_error(Complex expected, Complex actual) {
  return std::hypot(heat_error(expected.real, actual.real), heat_error(expected.imag, actual.imag));
}

/// Decodes both sides as `Number`, and takes `error_of` each pair.
template <class Number, class ErrorOf>
void pool_errors(const Tensor& expected, const Tensor& actual, const ErrorOf& error_of,
                 HeatPool<std::int64_t>& pool) {
  const Pass pass = plan_pass(expected, actual);
  const auto add_box = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const LoadedBox expected_box(expected, box);
    const LoadedBox actual_box(actual, box);
    const Scratch decoded(2 * kKeyChunk * sizeof(Number));
    pool.add_box(box, [&](std::size_t first, std::span<std::int64_t> keys) {
      const auto wanted = decoded.as<Number>().first(keys.size());
      const auto found = decoded.as<Number>().last(keys.size());
      decode(expected.dtype(), expected_box.element(first), wanted);
      decode(actual.dtype(), actual_box.element(first), found);
      std::array<double, kKeyChunk> errors;
      std::transform(wanted.begin(), wanted.end(), found.begin(), errors.begin(), error_of);
      Keys<std::int64_t>::of_elements(DType::Float64, std::as_bytes(std::span(errors)).data(),
                                      keys);
    });
    finish_work(packed_bytes(expected.dtype(), box.element_count()));
  };
  parallel_for(pass.tiling.size(), add_box, pass.max_workers);
}

/// Exactly, from the bits that `decode` gives for any integer dtype.
Wide heat_integer(DType dtype, std::int64_t bits) {
  return dtype == DType::UInt64 ? static_cast<Wide>(static_cast<std::uint64_t>(bits))
                                : static_cast<Wide>(bits);
}

}  // namespace

HeatMap heat_map(const Tensor& tensor, GridSize largest_grid) {
  HeatMap map = plan_heat_map(tensor, largest_grid);
  require_few_repeats(tensor.layout());
  const std::vector<BlockRange> ranges = block_ranges_of(tensor, map);
  if (kind_of(tensor.dtype()) == DTypeKind::Complex || are_signs_mixed(ranges)) {
    map.quantity = HeatQuantity::Magnitude;
  }
  map.cells = heat_cells_of(ranges, map.quantity);
  return map;
}

HeatMap error_heat_map(const Tensor& expected, const Tensor& actual, GridSize largest_grid) {
  if (expected.shape() != actual.shape()) {
    fail("cannot draw the error between shapes {} and {}", list_text(expected.shape()),
         list_text(actual.shape()));
  }
  static_cast<void>(readable_storage(actual));
  HeatMap map = plan_heat_map(expected, largest_grid);
  map.quantity = HeatQuantity::Error;
  HeatPool<std::int64_t> pool(map, DType::Float64);
  const auto real_or_complex_error = [](auto wanted, auto found) {
    return heat_error(wanted, found);
  };
  const auto integer_error = [&](std::int64_t wanted, std::int64_t found) {
    return static_cast<double>(
        std::abs(heat_integer(actual.dtype(), found) - heat_integer(expected.dtype(), wanted)));
  };
  if (is_integer(expected.dtype()) && is_integer(actual.dtype())) {
    pool_errors<std::int64_t>(expected, actual, integer_error, pool);
  } else if (kind_of(expected.dtype()) == DTypeKind::Complex ||
             kind_of(actual.dtype()) == DTypeKind::Complex) {
    pool_errors<Complex>(expected, actual, real_or_complex_error, pool);
  } else {
    pool_errors<double>(expected, actual, real_or_complex_error, pool);
  }
  map.cells = heat_cells_of(pool.ranges(), map.quantity);
  return map;
}

}  // namespace tenspect
