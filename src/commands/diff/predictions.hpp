#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// Lazy tensors, such as what ACTUAL would be if a cause held. They take no memory for elements.

/// Changes the row-major values of a box in place. A complex number is two of them.
using ValueMap = std::function<void(const Box& box, std::span<double> values)>;

/// In float64, or complex128.
[[nodiscard]] Tensor mapped(const Tensor& source, ValueMap map);

/// Slice `i` along `axis` of the result is slice `order[i]` of `source`.
[[nodiscard]] Tensor with_slices_in_order(const Tensor& source, std::size_t axis, Index order);

/// `source` with `filler`, one unpacked element, wherever `mask` of the same shape is zero. It
/// keeps the dtype, rounding and provenance.
[[nodiscard]] Tensor masked(const Tensor& source, const Tensor& mask,
                            std::vector<std::byte> filler);

}  // namespace tenspect
