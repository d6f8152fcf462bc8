#include "commands/heat_map.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/wide.hpp"
#include "commands/repeats.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kHeatChunk = 2048;
constexpr std::int64_t kLongestUnwrappedVector = 32;
constexpr double kHeatInfinity = std::numeric_limits<double>::infinity();

/// The order in which values are added never changes it, so neither does the thread count.
struct BlockRange {
  double low = kHeatInfinity;
  double high = -kHeatInfinity;
  bool has_nan = false;

  void add(const BlockRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    has_nan = has_nan || other.has_nan;
  }
  [[nodiscard]] bool is_finite() const {
    return !has_nan && std::isfinite(low) && std::isfinite(high);
  }
};

BlockRange block_range_of(std::span<const double> values) {
  BlockRange range;
  for (const double value : values) {
    // Adding 0 makes both zeros one.
    range.add({value + 0.0, value + 0.0, std::isnan(value)});
  }
  return range;
}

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

/// Gathers the range of each cell's block from boxes, which any thread may hand in.
class HeatPool {
 public:
  explicit HeatPool(const HeatMap& map)
      : map_(map),
        row_major_(Layout::contiguous(map.shape)),
        ranges_(map.grid.rows * map.grid.columns) {}

  /// `fill(first, out)` gives the numbers for the elements of `box` from position `first` on.
  template <class Fill>
  void add_box(const Box& box, const Fill& fill) {
    const std::int64_t size = box.element_count();
    const std::int64_t run = run_length(box.extent, row_major_.strides());
    const Scratch buffer(kHeatChunk * sizeof(double));
    std::vector<std::pair<std::size_t, BlockRange>> pieces;
    std::int64_t flat = 0;
    for (std::int64_t first = 0; first < size; first += kHeatChunk) {
      const std::int64_t end = std::min(size, first + kHeatChunk);
      const std::span<double> numbers = buffer.as<double>().first(end - first);
      fill(first, numbers);
      pieces.clear();
      for (std::int64_t at = first; at < end;) {
        if (at % run == 0) {
          flat = row_major_.position_of(box.index_of(at));
        }
        const std::int64_t length = std::min({end - at, run - at % run, left_in_cell(flat)});
        pieces.emplace_back(cell_of(flat), block_range_of(numbers.subspan(at - first, length)));
        at += length;
        flat += length;
      }
      const std::scoped_lock lock(mutex_);
      for (const auto& [cell, range] : pieces) {
        ranges_[cell].add(range);
      }
    }
  }

  /// Without the cells past the end of a wrapped vector.
  [[nodiscard]] std::vector<BlockRange> finish() {
    while (!ranges_.back().has_nan && ranges_.back().low > ranges_.back().high) {
      ranges_.pop_back();
    }
    return std::move(ranges_);
  }

 private:
  [[nodiscard]] std::size_t cell_of(std::int64_t flat) const {
    return flat / map_.matrix.columns / map_.block.rows * map_.grid.columns +
           flat % map_.matrix.columns / map_.block.columns;
  }

  [[nodiscard]] std::int64_t left_in_cell(std::int64_t flat) const {
    const std::int64_t column = flat % map_.matrix.columns;
    return std::min(map_.block.columns - column % map_.block.columns, map_.matrix.columns - column);
  }

  const HeatMap& map_;
  Layout row_major_;
  std::mutex mutex_;
  std::vector<BlockRange> ranges_;
};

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

/// The elements of one box of a tensor.
class HeatBox {
 public:
  HeatBox(const Tensor& tensor, const Box& box)
      : dtype_(tensor.dtype()), elements_(box.element_count() * unpacked_width(dtype_)) {
    read_box(tensor, box, elements_.data());
  }

  template <class Number>
  void decode_from(std::int64_t first, std::span<Number> out) const {
    decode(dtype_, elements_.data() + first * unpacked_width(dtype_), out);
  }

 private:
  DType dtype_;
  Scratch elements_;
};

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
                 HeatPool& pool) {
  const Pass pass = plan_pass(expected, actual);
  const auto add_box = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const HeatBox expected_box(expected, box);
    const HeatBox actual_box(actual, box);
    const Scratch decoded(2 * kHeatChunk * sizeof(Number));
    pool.add_box(box, [&](std::int64_t first, std::span<double> errors) {
      const auto wanted = decoded.as<Number>().first(errors.size());
      const auto found = decoded.as<Number>().last(errors.size());
      expected_box.decode_from(first, wanted);
      actual_box.decode_from(first, found);
      std::transform(wanted.begin(), wanted.end(), found.begin(), errors.begin(), error_of);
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
  HeatPool pool(map);
  const Pass pass = plan_pass(tensor);
  const auto add_box = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const HeatBox elements(tensor, box);
    pool.add_box(box, [&](std::int64_t first, std::span<double> values) {
      elements.decode_from(first, values);
    });
    finish_work(packed_bytes(tensor.dtype(), box.element_count()));
  };
  parallel_for(pass.tiling.size(), add_box, pass.max_workers);
  const std::vector<BlockRange> ranges = pool.finish();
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
  HeatPool pool(map);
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
  map.cells = heat_cells_of(pool.finish(), map.quantity);
  return map;
}

}  // namespace tenspect
