#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "layout/tiling.hpp"
#include "tensor/part.hpp"
#include "tensor/passes/loaded_box.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// The search for causes sees each value as one float64. A complex number is projected on a fixed
// line, `real + imag / phi`: unlike the magnitude, that tells phases apart and keeps a sign.

[[nodiscard]] double real_of(const Scalar& value);
/// The values from `first` on, as many as `out` holds.
void decode_reals(const LoadedBox& loaded, std::size_t first, std::span<double> out);
/// The values of each box in turn.
[[nodiscard]] std::vector<double> reals_in(const Tensor& tensor, std::span<const Box> boxes);
[[nodiscard]] std::vector<double> reals_in(const Tensor& tensor, const Box& box);

[[nodiscard]] bool is_complex_valued(const Tensor& tensor);
/// Integers or bools.
[[nodiscard]] bool is_discrete(const Tensor& tensor);

[[nodiscard]] Box whole_box(const Shape& shape);
[[nodiscard]] bool box_holds(const Box& box, const Index& index);

/// How many elements the axes before and after one axis span.
struct AxisSplit {
  std::int64_t outer = 1;
  std::int64_t inner = 1;
};
[[nodiscard]] AxisSplit split_at(const Shape& shape, std::size_t axis);

/// A box of at most `max_elements` that holds `index`, as long as can be on the last axes.
[[nodiscard]] Box window_around(const Index& index, const Shape& shape, std::int64_t max_elements);
/// As `window_around`, within the slice along `axis` that holds `index`.
[[nodiscard]] Box window_in_slice(const Index& index, Shape shape, std::size_t axis,
                                  std::int64_t max_elements);
/// The middle element of a shape that is not empty.
[[nodiscard]] Index centre_of(const Shape& shape);

}  // namespace tenspect
