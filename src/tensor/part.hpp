#pragma once

#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// The part of `tensor` in `box`, as a view.
[[nodiscard]] inline Tensor part_of(const Tensor& tensor, const Box& box) {
  return tensor.with_layout(restricted(tensor.layout(), box));
}

}  // namespace tenspect
