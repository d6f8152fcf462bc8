#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/compare.hpp"
#include "layout/tiling.hpp"
#include "tenspect/compare.hpp"

namespace tenspect {

/// Where ACTUAL has a NaN or an infinity and EXPECTED something else. They fill a set of values if
/// it has one of them and nothing finite.
struct Gains {
  /// In row-major order.
  DifferingValue first;
  /// The smallest box around them.
  Box hull;
  /// For each axis, the slices that they fill. A slice of one element does not count.
  std::vector<Bits> filled;
  /// Likewise, how many runs along the last axis.
  std::int64_t filled_rows = 0;
};

/// Finds the `Gains` of a pass from the marks that comparing its boxes leaves. It takes no memory
/// until a box has marks.
class GainSurvey {
 public:
  /// The arguments must outlive it.
  GainSurvey(const Shape& shape, const Tiling& tiling) : shape_(&shape), tiling_(&tiling) {}

  /// For each tile that has marks, from any thread. `first` is its first gained value.
  void add(std::int64_t tile, ValueMarks marks, std::optional<DifferingValue> first);
  /// Empty if nothing was gained.
  [[nodiscard]] std::optional<Gains> finish() &&;

 private:
  void begin();
  /// Rows are only counted, so they are numbered tile by tile, in which each tile's are adjacent.
  [[nodiscard]] std::size_t first_row_of(Box box) const;

  const Shape* shape_;
  const Tiling* tiling_;
  std::mutex mutex_;
  std::vector<bool> has_marks_;
  std::optional<DifferingValue> first_;
  Index least_;
  Index greatest_;
  /// Of the slices along each axis, and then of the rows. Those that are not examined have size 0.
  std::vector<ValueMarks> sets_;
};

}  // namespace tenspect
