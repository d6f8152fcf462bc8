#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "io/output_file.hpp"
#include "tenspect/container.hpp"

namespace tenspect {

// These write `Tensor::size_bytes()` bytes for a tensor: packed, little-endian and row-major.
// A quantised tensor must be cast first.

/// Appends the tensors one after another, on all threads. An `Error` names the tensor.
void append_packed(OutputFile& file, std::span<const NamedTensors::Entry* const> tensors);

/// Hands the bytes to `consume` in order, for outputs that cannot be written by offset.
void stream_packed(const Tensor& tensor,
                   const std::function<void(std::span<const std::byte>)>& consume);

/// As `stream_packed`, but a quantised tensor gives its blocks. Throws `Error` if they are not
/// whole and in order.
void stream_packed_or_blocks(const Tensor& tensor,
                             const std::function<void(std::span<const std::byte>)>& consume);

}  // namespace tenspect
