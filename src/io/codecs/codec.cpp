#include "io/codecs/codec.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <memory>
#include <new>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "io/codecs/stream_decoder.hpp"
#include "io/spool.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

using Compressed = std::span<const std::byte>;
using Room = std::span<std::byte>;

// A compressed file may be parsed in memory, so a small one may not inflate to a large one.
constexpr Limit kStreamExcessLimit{
    "inflated size in bytes, beyond 64 times a compressed file's own", 128 * kMiB};
constexpr std::int64_t kStreamFreeRatio = 64;
constexpr std::int64_t kStreamPieceBytes = 256 * kKiB;

[[noreturn]] void fail_too_much(Codec codec, Room out) {
  fail("the {} data holds more than the {} bytes expected", name_of(codec), out.size());
}

/// Decodes joined streams. `next_input` gives an empty piece at the end.
template <class NextInput, class Consume>
void decode_streams(Codec codec, const NextInput& next_input, const Consume& consume) {
  const Scratch piece(kStreamPieceBytes);
  StreamDecoder decoder = stream_decoder(codec);
  Compressed in;
  while (true) {
    throw_if_cancelled();
    if (in.empty()) {
      in = next_input();
    }
    if (!decoder) {
      if (in.empty()) {
        return;
      }
      if (in.front() == std::byte{0}) {  // Zeros may pad any stream.
        in = in.subspan(1);
        continue;
      }
      decoder = stream_decoder(codec);
    }
    const bool is_at_end = in.empty();
    Room room = piece.bytes();
    if (decoder(in, room)) {
      decoder = nullptr;
    } else if (is_at_end && room.size() == piece.bytes().size()) {
      fail("the compressed data is cut off; copy or download the file again");
    }
    consume(piece.bytes().first(piece.bytes().size() - room.size()));
  }
}

std::size_t decompress_streams(Codec codec, Compressed in, Room out) {
  std::size_t filled = 0;
  decode_streams(
      codec,
      [&] {
        const Compressed piece = in.first(std::min<std::size_t>(in.size(), kGiB));
        in = in.subspan(piece.size());
        return piece;
      },
      [&](Compressed piece) {
        if (piece.size() > out.size() - filled) {
          fail_too_much(codec, out);
        }
        std::copy(piece.begin(), piece.end(), out.subspan(filled).begin());
        filled += piece.size();
      });
  return filled;
}

/// libdeflate needs the whole buffer, and is then two to three times as fast as zlib.
std::size_t decompress_deflate(Codec codec, Compressed in, Room out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      context(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!context) {
    throw std::bad_alloc();
  }
  const auto inflate_one =
      codec == Codec::Gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  std::size_t filled = 0;
  do {
    std::size_t read = 0;
    std::size_t written = 0;
    const libdeflate_result status =
        inflate_one(context.get(), in.data(), in.size(), out.data() + filled, out.size() - filled,
                    &read, &written);
    if (status == LIBDEFLATE_INSUFFICIENT_SPACE) {
      fail_too_much(codec, out);
    }
    if (status != LIBDEFLATE_SUCCESS) {
      fail_damaged_data(codec);
    }
    in = in.subspan(read);
    filled += written;
  } while (codec == Codec::Gzip && !in.empty() && in.front() != std::byte{0});
  return filled;
}

std::size_t decompress_zstd(Codec codec, Compressed in, Room out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  const std::size_t result =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), in.data(), in.size());
  if (ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall) {
    fail_too_much(codec, out);
  }
  if (ZSTD_isError(result) != 0) {
    fail_damaged_data(codec, ZSTD_getErrorName(result));
  }
  return result;
}

std::size_t decompress_lz4_block(Codec codec, Compressed in, Room out) {
  const auto as_int = [](std::size_t size) {
    return static_cast<int>(std::min<std::size_t>(size, INT_MAX));
  };
  const int result = LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                         reinterpret_cast<char*>(out.data()), as_int(in.size()),
                                         as_int(out.size()));
  if (result < 0) {
    fail_damaged_data(codec);
  }
  return static_cast<std::size_t>(result);
}

std::size_t decompress_blosc(Codec codec, Compressed in, Room out) {
  std::size_t size_bytes = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &size_bytes) != 0) {
    fail_damaged_data(codec);
  }
  if (size_bytes > out.size()) {
    fail_too_much(codec, out);
  }
  if (blosc_decompress_ctx(in.data(), out.data(), size_bytes, 1) != static_cast<int>(size_bytes)) {
    fail_damaged_data(codec);
  }
  return size_bytes;
}

/// Each item starts with a byte. Below 32, it counts the literals that follow, less one. Otherwise
/// its top three bits are a match's length less two, where 7 adds the next byte, and its other
/// bits and one more byte are the match's distance less one.
std::size_t decompress_lzf(Codec codec, Compressed in, Room out) {
  const auto next = [&] {
    if (in.empty()) {
      fail_damaged_data(codec);
    }
    const auto value = static_cast<std::size_t>(in.front());
    in = in.subspan(1);
    return value;
  };
  std::size_t filled = 0;
  while (!in.empty()) {
    const std::size_t control = next();
    const std::size_t code = control >> 5;
    const std::size_t length = code == 0 ? control + 1 : code + 2 + (code == 7 ? next() : 0);
    const std::size_t distance = code == 0 ? 0 : (control & 31) * 256 + next() + 1;
    if (code == 0 ? length > in.size() : distance > filled) {
      fail_damaged_data(codec);
    }
    if (length > out.size() - filled) {
      fail_too_much(codec, out);
    }
    if (code == 0) {
      std::memcpy(&out[filled], in.data(), length);
      in = in.subspan(length);
    } else {
      for (std::size_t at = filled; at < filled + length; ++at) {  // A match may overlap itself.
        out[at] = out[at - distance];
      }
    }
    filled += length;
  }
  return filled;
}

struct CodecRow {
  std::string_view name;
  std::size_t (*decompress)(Codec, Compressed, Room);
  /// A stream starts with any one of them.
  std::array<std::string_view, 4> signatures;
};

/// In the order of `Codec`.
constexpr std::array<CodecRow, 9> kCodecs{{
    {"zlib", decompress_deflate, {"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"}},
    {"gzip", decompress_deflate, {"\x1f\x8b\x08"}},
    {"zstd", decompress_zstd, {"\x28\xb5\x2f\xfd"}},
    {"LZ4", decompress_streams, {"\x04\x22\x4d\x18"}},
    {"bzip2", decompress_streams, {"BZh"}},
    {"LZMA", decompress_streams, {"\xfd\x37zXZ", std::string_view("\x5d\0\0", 3)}},
    {"LZ4", decompress_lz4_block, {}},
    {"Blosc", decompress_blosc, {}},
    {"LZF", decompress_lzf, {}},
}};

}  // namespace

std::string_view name_of(Codec codec) { return kCodecs[static_cast<std::size_t>(codec)].name; }

std::size_t decompress(Codec codec, std::span<const std::byte> in, std::span<std::byte> out) {
  return kCodecs[static_cast<std::size_t>(codec)].decompress(codec, in, out);
}

void decompress_exactly(Codec codec, std::span<const std::byte> in, std::span<std::byte> out) {
  if (const std::size_t size_bytes = decompress(codec, in, out); size_bytes != out.size()) {
    fail("the {} data holds {} bytes, but {} are expected", name_of(codec), size_bytes, out.size());
  }
}

std::optional<Codec> stream_codec_of(std::string_view head) {
  for (std::size_t row = 0; row < kCodecs.size(); ++row) {
    for (const std::string_view signature : kCodecs[row].signatures) {
      if (!signature.empty() && head.starts_with(signature)) {
        return static_cast<Codec>(row);
      }
    }
  }
  return std::nullopt;
}

void decompress_in_pieces(Codec codec, ByteRange compressed,
                          const std::function<void(std::span<const std::byte>)>& consume) {
  const Scratch buffer(kStreamPieceBytes);
  ReadPlan reads;
  compressed.prefetch(reads);
  const auto next_input = [&]() -> Compressed {
    const Room piece = buffer.bytes().first(std::min(kStreamPieceBytes, compressed.size_bytes));
    compressed.source->read(compressed.offset_bytes, piece);
    compressed.offset_bytes += std::ssize(piece);
    compressed.size_bytes -= std::ssize(piece);
    return piece;
  };
  decode_streams(codec, next_input, consume);
}

SourcePtr decompressed(Codec codec, const SourcePtr& source) {
  auto spool = std::make_shared<Spool>();
  decompress_in_pieces(codec, whole(source), [&](Compressed piece) {
    spool->append(piece);
    require_within(kStreamExcessLimit,
                   spool->size_bytes() - kStreamFreeRatio * source->size_bytes());
  });
  return spool;
}

}  // namespace tenspect
