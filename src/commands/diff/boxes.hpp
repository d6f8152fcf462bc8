#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/compare.hpp"
#include "layout/tiling.hpp"
#include "runtime/scratch.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// The nearest float64. A complex number gives a weighted sum of its parts, which unlike its
/// magnitude tells phases apart and follows a negative scale.
[[nodiscard]] double blend_of(const Scalar& value);

/// The elements of one box of a tensor, in memory. An `Error` from reading names the file.
class LoadedBox {
 public:
  LoadedBox(const Tensor& tensor, const Box& box);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] ElementRun run() const noexcept { return {dtype_, elements_.data()}; }
  [[nodiscard]] const std::byte* element(std::size_t position) const;
  [[nodiscard]] Scalar at(std::size_t position) const;
  /// The `blend_of` each value from `first` on, as many as `out` holds.
  void blend(std::size_t first, std::span<double> out) const;
  [[nodiscard]] std::vector<double> blends() const;

 private:
  DType dtype_;
  std::size_t size_;
  Scratch elements_;
};

[[nodiscard]] Box whole_box(const Shape& shape);
/// The part of `tensor` in `box`, as a view.
[[nodiscard]] Tensor part_of(const Tensor& tensor, const Box& box);

/// How many elements the axes before and after one axis span.
struct AxisSplit {
  std::int64_t outer = 1;
  std::int64_t inner = 1;
};
[[nodiscard]] AxisSplit split_at(const Shape& shape, std::size_t axis);

/// A box of at most `max_elements` that holds `index`, as long as can be on the last axes.
[[nodiscard]] Box window_around(const Index& index, const Shape& shape, std::int64_t max_elements);
/// The middle element of a shape that is not empty.
[[nodiscard]] Index centre_of(const Shape& shape);

/// A few short runs from all over a shape, and all of a small one. They depend on it alone.
[[nodiscard]] std::vector<Box> sample_boxes(const Shape& shape);

}  // namespace tenspect
