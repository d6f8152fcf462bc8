#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "io/codecs/codec.hpp"

namespace tenspect {

/// Undoes one filter or codec of a chunk. It returns the start of `room`, which it has written, or
/// a part of `in`. Throws `Error` if `in` is damaged or its result does not fit.
using ChunkStep = std::function<std::span<const std::byte>(std::span<const std::byte> in,
                                                           std::span<std::byte> room)>;

/// The first `size_bytes` of `room`. Throws as a step does if there are fewer.
[[nodiscard]] std::span<std::byte> room_for(std::size_t size_bytes, std::span<std::byte> room);

/// Changes nothing: for a chunk that is plain, and yet can only be read whole.
[[nodiscard]] ChunkStep whole_chunk_step();

[[nodiscard]] ChunkStep decompress_step(Codec codec);

/// Numcodecs' LZ4: the size, then one block.
[[nodiscard]] ChunkStep sized_lz4_step();
/// The registered LZ4 filter of HDF5: the size, the blocks' size, then each block after its own.
[[nodiscard]] ChunkStep blocked_lz4_step();
/// The registered bitshuffle filter of HDF5, without a codec or with LZ4 or zstd in each block.
/// `block_elements` may be 0 for the default.
[[nodiscard]] ChunkStep bitshuffle_step(std::size_t width_bytes, std::size_t block_elements,
                                        std::optional<Codec> codec);

/// For bytes that were regrouped as every element's first, then every element's second, and so on.
[[nodiscard]] ChunkStep unshuffle_step(std::size_t width_bytes);

[[nodiscard]] ChunkStep swap_step(std::size_t width_bytes);

enum class Checksum : std::uint8_t { Crc32, Crc32c, Adler32, Fletcher32 };
enum class ChecksumPlace : std::uint8_t { Start, End };

/// Checks and drops four little-endian bytes.
[[nodiscard]] ChunkStep checksum_step(Checksum checksum, ChecksumPlace place);

}  // namespace tenspect
