#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "io/source.hpp"

namespace tenspect {

enum class Codec : std::uint8_t {
  Zlib,
  Gzip,
  Zstd,
  Lz4Frame,
  Bzip2,
  /// An .xz stream, or the older .lzma.
  Lzma,
  // The rest come only as whole buffers.
  Lz4Block,
  Blosc,
  Lzf,
};

[[nodiscard]] std::string_view name_of(Codec codec);

/// Decompresses all of `in` to the start of `out`, and returns the size. Safe from any thread.
/// Throws `Error` if `in` is damaged or holds more than fits.
[[nodiscard]] std::size_t decompress(Codec codec, std::span<const std::byte> in,
                                     std::span<std::byte> out);

/// As `decompress`, and throws `Error` unless it fills `out`.
void decompress_exactly(Codec codec, std::span<const std::byte> in, std::span<std::byte> out);

/// The codec whose signature starts `head`. Those of zlib and .lzma are short enough for other
/// content to have them by chance.
[[nodiscard]] std::optional<Codec> stream_codec_of(std::string_view head);

/// Hands over the content of a stream, or of several joined, in pieces of up to 256 KiB. `codec` is
/// one that `stream_codec_of` can give. Throws `Error` if it is damaged; the caller bounds its
/// size.
void decompress_in_pieces(Codec codec, ByteRange compressed,
                          const std::function<void(std::span<const std::byte>)>& consume);

/// The same content as a source. Throws `Error` too if it inflates past the limit.
[[nodiscard]] SourcePtr decompressed(Codec codec, const SourcePtr& source);

}  // namespace tenspect
