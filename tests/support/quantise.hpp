#pragma once

#include "tenspect/tensor.hpp"

namespace tenspect::test {

/// A row-major copy in `dtype`: a cast, or blocks of Q8_0 or Q4_0 rounded to nearest.
[[nodiscard]] Tensor quantised(const Tensor& tensor, DType dtype);

}  // namespace tenspect::test
