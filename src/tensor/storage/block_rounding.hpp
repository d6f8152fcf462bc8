#pragma once

#include "tensor/storage/storage.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// What ggml's quantisers leave in a readable tensor of GGUF blocks.
[[nodiscard]] Rounding block_rounding(const Tensor& tensor);

}  // namespace tenspect
