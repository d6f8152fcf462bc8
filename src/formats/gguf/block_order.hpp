#pragma once

#include <span>

#include "formats/file_index.hpp"

namespace tenspect {

/// For the tensors of a big-endian GGUF file. ggml and the gguf package's converter swap the bytes
/// of bfloat16 and of a block's scales, but the package's writer leaves them little-endian, and the
/// file does not say which. This gives them the order under which their values look like
/// weights, or makes them unreadable if they cannot tell. Throws `Error` if that leaves none.
void settle_block_order(std::span<TensorDescriptor> tensors, FileIndex& index);

}  // namespace tenspect
