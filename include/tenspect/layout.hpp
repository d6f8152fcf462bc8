#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenspect {

/// Extents, outermost axis first.
using Shape = std::vector<std::int64_t>;
/// Steps in elements, signed.
using Strides = std::vector<std::int64_t>;
/// One coordinate for each axis.
using Index = std::vector<std::int64_t>;

/// Where a tensor's elements lie in its storage: at `offset + sum(index[i] * strides[i])`.
///
/// A `Layout` is always valid: no extent is negative, and the element count and every position
/// fit 63 bits and are not negative. Whatever would break that throws `Error`.
/// Axes count from 0; transforms return new values.
class Layout {
 public:
  /// Rank 0: one element at position 0.
  Layout() = default;
  Layout(Shape shape, Strides strides, std::int64_t offset);

  /// Row-major, with no gaps.
  [[nodiscard]] static Layout contiguous(Shape shape);
  /// Column-major (Fortran order), with no gaps.
  [[nodiscard]] static Layout column_major(Shape shape);
  /// With the smallest valid offset, which is 0 unless a stride is negative.
  [[nodiscard]] static Layout strided(Shape shape, Strides strides);

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] const Strides& strides() const noexcept { return strides_; }
  [[nodiscard]] std::int64_t offset() const noexcept { return offset_; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape_.size(); }
  [[nodiscard]] std::int64_t element_count() const noexcept;

  /// Row-major with no gaps, whatever the offset and the strides of unit axes. True when empty.
  [[nodiscard]] bool is_contiguous() const noexcept;
  /// The lowest position read; 0 when empty.
  [[nodiscard]] std::int64_t storage_begin() const noexcept;
  /// One past the highest position read; 0 when empty.
  [[nodiscard]] std::int64_t storage_end() const noexcept;
  /// The position of the element at `index`, which must lie inside the shape.
  [[nodiscard]] std::int64_t position_of(const Index& index) const;

  [[nodiscard]] Layout transposed(std::size_t first_axis, std::size_t second_axis) const;
  /// Axis `i` of the result is axis `axes[i]` of this layout.
  [[nodiscard]] Layout permuted(const std::vector<std::size_t>& axes) const;
  /// Keeps `count` indices along `axis`: `start`, `start + step`, ... A step may be negative.
  [[nodiscard]] Layout sliced(std::size_t axis, std::int64_t start, std::int64_t count,
                              std::int64_t step = 1) const;
  /// Fixes `axis` at `index` and drops it.
  [[nodiscard]] Layout selected(std::size_t axis, std::int64_t index) const;
  /// Inserts a unit axis, which becomes `axis`.
  [[nodiscard]] Layout unsqueezed(std::size_t axis) const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  Shape shape_;
  Strides strides_;
  std::int64_t offset_ = 0;
};

}  // namespace tenspect
