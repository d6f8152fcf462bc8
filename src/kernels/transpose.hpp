#pragma once

#include <cstddef>
#include <cstdint>

namespace tenspect {

/// A matrix to copy so that `destination[column][row] = source[row][column]`.
struct TransposedPlane {
  /// 1, 2, 4, 8 or 16.
  std::size_t width_bytes;
  std::int64_t rows;
  std::int64_t columns;
  /// From one row of each side to its next, in elements; along a row both sides step by 1.
  std::int64_t source_stride;
  std::int64_t destination_stride;
};

void transpose(const TransposedPlane& plane, const std::byte* source, std::byte* destination);

}  // namespace tenspect
