#pragma once

#include <cstdint>
#include <functional>

#include "tenspect/tensor.hpp"

namespace tenspect {

/// An int64 tensor that takes no memory: `value_at` gives the value at a row-major position. It is
/// called from any thread, for as long as the tensor lives.
[[nodiscard]] Tensor generated_integers(Shape shape,
                                        std::function<std::int64_t(std::int64_t)> value_at);

}  // namespace tenspect
