#include "io/codecs/stream_decoder.hpp"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <new>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

using InBytes = std::span<const std::byte>;
using OutBytes = std::span<std::byte>;

/// Twice the dictionary of `xz -9`, and the window that zstd allows by default.
constexpr Limit kLzmaMemoryLimit{"memory in bytes that an LZMA stream asks for", 128 * kMiB};

void require_started(bool has_started) {
  if (!has_started) {
    throw std::bad_alloc();
  }
}

/// A zeroed stream of zlib, bzip2 or liblzma, which `end` frees.
template <class Stream, class End>
std::shared_ptr<Stream> new_stream(End end) {
  return {new Stream{}, [end](Stream* stream) {
            end(stream);
            delete stream;
          }};
}

/// Those three libraries name a stream's buffers alike.
template <class Stream, class Call>
auto step_stream(Stream& stream, InBytes& in, OutBytes& out, const Call& call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(in.data()));
  stream.avail_in = static_cast<unsigned>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<unsigned>(out.size());
  const auto status = call();
  in = in.last(stream.avail_in);
  out = out.last(stream.avail_out);
  return status;
}

StreamDecoder zlib_decoder(Codec codec) {
  const auto stream = new_stream<z_stream>(inflateEnd);
  require_started(inflateInit2(stream.get(), MAX_WBITS + (codec == Codec::Gzip ? 16 : 0)) == Z_OK);
  return [=](InBytes& in, OutBytes& out) {
    const int status =
        step_stream(*stream, in, out, [&] { return inflate(stream.get(), Z_NO_FLUSH); });
    if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END) {
      fail_damaged_data(codec, stream->msg != nullptr ? stream->msg : zError(status));
    }
    return status == Z_STREAM_END;
  };
}

StreamDecoder bzip2_decoder() {
  const auto stream = new_stream<bz_stream>(BZ2_bzDecompressEnd);
  require_started(BZ2_bzDecompressInit(stream.get(), 0, 0) == BZ_OK);
  return [=](InBytes& in, OutBytes& out) {
    const int status =
        step_stream(*stream, in, out, [&] { return BZ2_bzDecompress(stream.get()); });
    if (status != BZ_OK && status != BZ_STREAM_END) {
      fail_damaged_data(Codec::Bzip2);
    }
    return status == BZ_STREAM_END;
  };
}

StreamDecoder lzma_decoder() {
  const auto stream = new_stream<lzma_stream>(lzma_end);
  require_started(lzma_auto_decoder(stream.get(), kLzmaMemoryLimit.maximum, 0) == LZMA_OK);
  return [=](InBytes& in, OutBytes& out) {
    const lzma_ret status =
        step_stream(*stream, in, out, [&] { return lzma_code(stream.get(), LZMA_RUN); });
    if (status == LZMA_MEMLIMIT_ERROR) {
      require_within(kLzmaMemoryLimit, static_cast<std::int64_t>(lzma_memusage(stream.get())));
    }
    if (status != LZMA_OK && status != LZMA_BUF_ERROR && status != LZMA_STREAM_END) {
      fail_damaged_data(Codec::Lzma);
    }
    return status == LZMA_STREAM_END;
  };
}

StreamDecoder zstd_decoder() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  require_started(context != nullptr);
  return [=](InBytes& in, OutBytes& out) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &to, &from);
    if (ZSTD_isError(status) != 0) {
      fail_damaged_data(Codec::Zstd, ZSTD_getErrorName(status));
    }
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    return status == 0;
  };
}

StreamDecoder lz4_frame_decoder() {
  LZ4F_dctx* created = nullptr;
  require_started(LZ4F_isError(LZ4F_createDecompressionContext(&created, LZ4F_VERSION)) == 0);
  const std::shared_ptr<LZ4F_dctx> context(created, LZ4F_freeDecompressionContext);
  return [=](InBytes& in, OutBytes& out) {
    std::size_t read = in.size();
    std::size_t written = out.size();
    const std::size_t status =
        LZ4F_decompress(context.get(), out.data(), &written, in.data(), &read, nullptr);
    if (LZ4F_isError(status) != 0) {
      fail_damaged_data(Codec::Lz4Frame, LZ4F_getErrorName(status));
    }
    in = in.subspan(read);
    out = out.subspan(written);
    return status == 0;
  };
}

}  // namespace

StreamDecoder stream_decoder(Codec codec) {
  switch (codec) {
    case Codec::Zlib:
    case Codec::Gzip:
      return zlib_decoder(codec);
    case Codec::Zstd:
      return zstd_decoder();
    case Codec::Lz4Frame:
      return lz4_frame_decoder();
    case Codec::Bzip2:
      return bzip2_decoder();
    case Codec::Lzma:
      return lzma_decoder();
    default:
      fail(ErrorKind::Unsupported, "{} is not read as a stream", name_of(codec));
  }
}

void fail_damaged_data(Codec codec, std::string_view detail) {
  fail("the compressed data is damaged: {}",
       detail.empty() ? fmt::format("it is not valid {}", name_of(codec)) : std::string(detail));
}

}  // namespace tenspect
