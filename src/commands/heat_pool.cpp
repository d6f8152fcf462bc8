#include "commands/heat_pool.hpp"

#include <algorithm>
#include <array>

#include "layout/shape.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

/// Two keys for each column of a rectangle stay in the second-level cache.
constexpr std::int64_t kWidestHeatRectangle = 16'384;

/// How many of a box's elements follow one another without a gap in a row-major `shape`.
std::int64_t unbroken_run(std::span<const std::int64_t> extent,
                          std::span<const std::int64_t> shape) {
  std::int64_t run = 1;
  for (std::size_t axis = extent.size(); axis-- > 0;) {
    run *= extent[axis];
    if (extent[axis] < shape[axis]) {
      break;
    }
  }
  return run;
}

}  // namespace

template <class Key>
HeatPool<Key>::HeatPool(const HeatMap& map, DType dtype)
    : map_(map),
      dtype_(dtype),
      row_major_(Layout::contiguous(map.shape)),
      cells_(static_cast<std::size_t>(map.grid.rows * map.grid.columns)) {}

/// How many runs that are part of a row lie one under another, as those of a box of columns do.
template <class Key>
std::int64_t HeatPool<Key>::stacked_runs(const Box& box, std::int64_t run) const {
  const auto row_extent = std::span(box.extent).first(map_.row_axes);
  const bool is_one_to_a_row =
      run * element_count_of({row_extent.begin(), row_extent.end()}) == box.element_count();
  return is_one_to_a_row ? unbroken_run(row_extent, map_.shape) : 1;
}

template <class Key>
void HeatPool<Key>::add_box(const Box& box, const Fill& fill) {
  const std::int64_t size = box.element_count();
  const std::int64_t run = unbroken_run(box.extent, map_.shape);
  const std::int64_t stacked = stacked_runs(box, run);
  const std::int64_t width = map_.matrix.columns;
  for (std::int64_t at = 0; at < size;) {
    const std::int64_t flat = row_major_.position_of(box.index_of(at));
    const std::int64_t left_in_run = run - at % run;
    Rectangle rectangle{flat / width, flat % width, {}};
    auto& [rows, columns] = rectangle.size;
    columns = std::min({left_in_run, width - rectangle.left, kWidestHeatRectangle});
    if (columns == width) {
      rows = left_in_run / width;
    } else if (columns == run) {
      rows = stacked - at / run % stacked;
    }
    rows = std::min(rows, map_.block.rows - rectangle.top % map_.block.rows);
    add_rectangle(rectangle, at, fill);
    at += rows * columns;
  }
}

/// Finds the range of each column at vector speed, and then that of each cell's columns.
template <class Key>
void HeatPool<Key>::add_rectangle(const Rectangle& rectangle, std::int64_t first,
                                  const Fill& fill) {
  // Short rows lie side by side, to fill some vectors.
  constexpr std::int64_t kLeastLanes = 256;
  const auto [rows, columns] = rectangle.size;
  const std::int64_t lanes = columns * std::clamp<std::int64_t>(kLeastLanes / columns, 1, rows);
  const Scratch ends(2 * static_cast<std::size_t>(lanes) * sizeof(Key));
  Key* const lows = ends.as<Key>().data();
  Key* const highs = lows + lanes;
  std::fill_n(lows, lanes, KeyRange<Key>{}.low);
  std::fill_n(highs, lanes, KeyRange<Key>{}.high);
  alignas(64) std::array<Key, kKeyChunk> buffer;
  for (std::int64_t done = 0, lane = 0; done < rows * columns; done += std::ssize(buffer)) {
    std::span<Key> keys(buffer.data(), std::min(std::ssize(buffer), rows * columns - done));
    fill(static_cast<std::size_t>(first + done), keys);
    while (!keys.empty()) {
      const std::int64_t count = std::min(std::ssize(keys), lanes - lane);
      Keys<Key>::widen(keys.first(count), lows + lane, highs + lane);
      keys = keys.subspan(count);
      lane = lane + count == lanes ? 0 : lane + count;
    }
  }
  for (std::int64_t row = columns; row < lanes; row += columns) {
    for (std::int64_t column = 0; column < columns; ++column) {
      lows[column] = std::min(lows[column], lows[row + column]);
      highs[column] = std::max(highs[column], highs[row + column]);
    }
  }

  const std::int64_t block = map_.block.columns;
  std::vector<KeyRange<Key>> pieces;
  pieces.reserve(static_cast<std::size_t>(columns / block + 2));
  for (std::int64_t column = 0, end = block - rectangle.left % block; column < columns;
       column = end, end += block) {
    const std::span<const Key> part(lows + column, lows + std::min(end, columns));
    pieces.push_back(Keys<Key>::range_of(part, highs + column));
  }
  const std::scoped_lock lock(mutex_);
  auto cell =
      cells_.begin() + rectangle.top / map_.block.rows * map_.grid.columns + rectangle.left / block;
  for (const KeyRange<Key>& piece : pieces) {
    cell++->include(piece);
  }
}

template <class Key>
std::vector<BlockRange> HeatPool<Key>::ranges() const {
  std::vector<BlockRange> ranges;
  for (const KeyRange<Key>& cell : cells_) {
    if (cell.low > cell.high) {
      break;
    }
    const auto low = static_cast<double>(Keys<Key>::value_of(dtype_, cell.low));
    const auto high = static_cast<double>(Keys<Key>::value_of(dtype_, cell.high));
    ranges.push_back({low, high, std::isnan(low) || std::isnan(high)});
  }
  return ranges;
}

template class HeatPool<std::int16_t>;
template class HeatPool<std::int32_t>;
template class HeatPool<std::int64_t>;

}  // namespace tenspect
