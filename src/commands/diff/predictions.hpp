#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "tenspect/tensor.hpp"

namespace tenspect {

// Lazy tensors that show what ACTUAL would be if a cause held. They take no memory for elements.

/// Turns `count` unpacked elements of the source's dtype into those of the result's.
using ElementMap = std::function<void(const std::byte* in, std::size_t count, std::byte* out)>;

[[nodiscard]] Tensor mapped(const Tensor& source, DType dtype, ElementMap map);

/// Slice `i` along `axis` of the result is slice `order[i]` of `source`.
[[nodiscard]] Tensor with_slices_in_order(const Tensor& source, std::size_t axis, Index order);

}  // namespace tenspect
