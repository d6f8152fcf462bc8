#pragma once

#include <cstddef>
#include <span>

#include "tenspect/dtype.hpp"

namespace tenspect {

// Between the bytes in a file and unpacked elements.

/// Reverses the bytes of each run of `width_bytes`, which is 1, 2, 4 or 8.
void swap_bytes(std::span<std::byte> bytes, std::size_t width_bytes);

/// For 4-bit and 2-bit dtypes, whose first element lies in a byte's lowest bits.
/// `unpack_bits` writes every element of `packed`; `pack_bits` pads its last byte with zeros.
void unpack_bits(DType dtype, std::span<const std::byte> packed, std::byte* elements);
void pack_bits(DType dtype, std::span<const std::byte> elements, std::byte* packed);

}  // namespace tenspect
