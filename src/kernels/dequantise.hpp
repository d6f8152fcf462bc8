#pragma once

#include <cstddef>

#include "tenspect/dtype.hpp"

namespace tenspect {

/// Whether `dequantise` handles this GGUF block type.
[[nodiscard]] bool can_dequantise(DType dtype);

/// Decodes `block_count` whole blocks, bit for bit as ggml does. Neither pointer need be aligned.
void dequantise(DType dtype, const std::byte* blocks, std::size_t block_count, float* out);

/// Swaps the fields wider than a byte in blocks from a big-endian file.
void swap_block_bytes(DType dtype, std::byte* blocks, std::size_t block_count);

}  // namespace tenspect
