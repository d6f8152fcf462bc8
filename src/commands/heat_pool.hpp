#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "commands/heat_map.hpp"
#include "kernels/ordered_keys.hpp"
#include "layout/tiling.hpp"

namespace tenspect {

/// Of the values that one cell of a heat map stands for.
struct BlockRange {
  /// With a NaN, either may be NaN too.
  double low = 0;
  double high = 0;
  bool has_nan = false;

  [[nodiscard]] bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
};

/// Gathers the range of each cell's block from boxes, which any thread may hand in. Their order
/// never changes it, so neither does the thread count.
template <class Key>
class HeatPool {
 public:
  /// Gives the keys of up to `kKeyChunk` elements of a box, from position `first` on.
  using Fill = std::function<void(std::size_t first, std::span<Key> keys)>;

  /// `map` lacks only its cells, and must outlive the pool. The keys are those of `dtype`.
  HeatPool(const HeatMap& map, DType dtype);

  void add_box(const Box& box, const Fill& fill);
  /// Without the cells past the end of a wrapped vector.
  [[nodiscard]] std::vector<BlockRange> ranges() const;

 private:
  /// Elements that follow one another in a box, and lie in one row of cells.
  struct Rectangle {
    std::int64_t top = 0;
    std::int64_t left = 0;
    GridSize size;
  };

  [[nodiscard]] std::int64_t stacked_runs(const Box& box, std::int64_t run) const;
  void add_rectangle(const Rectangle& rectangle, std::int64_t first, const Fill& fill);

  const HeatMap& map_;
  DType dtype_;
  Layout row_major_;
  std::mutex mutex_;
  std::vector<KeyRange<Key>> cells_;
};

}  // namespace tenspect
