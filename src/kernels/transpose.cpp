#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Rows of elements in memory.
template <class Byte>
struct Rows {
  Byte* data;
  std::int64_t stride_bytes;

  template <std::int64_t Width>
  [[nodiscard]] Rows from(std::int64_t row, std::int64_t column) const {
    return {data + row * stride_bytes + column * Width, stride_bytes};
  }
};
using SourceRows = Rows<const std::byte>;
using DestinationRows = Rows<std::byte>;

template <std::int64_t Width>
HWY_INLINE void transpose_one_by_one(SourceRows source, DestinationRows destination,
                                     std::int64_t rows, std::int64_t columns) {
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::memcpy(destination.from<Width>(column, row).data, source.from<Width>(row, column).data,
                  Width);
    }
  }
}

/// A square whose rows fill a 16-byte register, transposed by rounds of interleaving.
template <std::int64_t Width>
HWY_INLINE void transpose_square(SourceRows source, DestinationRows destination) {
  constexpr std::int64_t kSide = 16 / Width;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSide > 1) {
    const hn::Full128<hwy::UnsignedFromSize<Width>> lanes;
    const hn::Full128<std::uint8_t> bytes;
    hn::Vec<decltype(lanes)> rows[kSide];
    hn::Vec<decltype(lanes)> mixed[kSide];
#pragma GCC unroll 16
    for (std::int64_t row = 0; row < kSide; ++row) {
      const auto* start = reinterpret_cast<const std::uint8_t*>(source.from<Width>(row, 0).data);
      rows[row] = hn::BitCast(lanes, hn::LoadU(bytes, start));
    }
#pragma GCC unroll 4
    for (std::int64_t round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
      for (std::int64_t pair = 0; pair < kSide / 2; ++pair) {
        mixed[2 * pair] = hn::InterleaveLower(lanes, rows[pair], rows[pair + kSide / 2]);
        mixed[2 * pair + 1] = hn::InterleaveUpper(lanes, rows[pair], rows[pair + kSide / 2]);
      }
#pragma GCC unroll 16
      for (std::int64_t row = 0; row < kSide; ++row) {
        rows[row] = mixed[row];
      }
    }
#pragma GCC unroll 16
    for (std::int64_t row = 0; row < kSide; ++row) {
      auto* start = reinterpret_cast<std::uint8_t*>(destination.from<Width>(row, 0).data);
      hn::StoreU(hn::BitCast(bytes, rows[row]), bytes, start);
    }
    return;
  }
#endif
  transpose_one_by_one<Width>(source, destination, kSide, kSide);
}

template <std::int64_t Width>
HWY_INLINE void transpose_by_squares(SourceRows source, DestinationRows destination,
                                     std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kSide = 16 / Width;
  const std::int64_t even_rows = rows - rows % kSide;
  const std::int64_t even_columns = columns - columns % kSide;
  for (std::int64_t row = 0; row < even_rows; row += kSide) {
    for (std::int64_t column = 0; column < even_columns; column += kSide) {
      transpose_square<Width>(source.from<Width>(row, column),
                              destination.from<Width>(column, row));
    }
  }
  if (even_columns < columns) {
    transpose_one_by_one<Width>(source.from<Width>(0, even_columns),
                                destination.from<Width>(even_columns, 0), even_rows,
                                columns - even_columns);
  }
  if (even_rows < rows) {
    transpose_one_by_one<Width>(source.from<Width>(even_rows, 0),
                                destination.from<Width>(0, even_rows), rows - even_rows, columns);
  }
}

/// Stores whole cache lines without first reading them in. Both sides are aligned.
HWY_INLINE void stream_bytes(const std::byte* source, std::byte* destination, std::size_t size) {
  const hn::CappedTag<std::uint32_t, 16> words;
  for (std::size_t at = 0; at < size; at += hn::Lanes(words) * sizeof(std::uint32_t)) {
    hn::Stream(hn::Load(words, reinterpret_cast<const std::uint32_t*>(source + at)), words,
               reinterpret_cast<std::uint32_t*>(destination + at));
  }
}

/// Each tile goes through a small buffer, so that both sides are touched in whole cache lines
/// and a power-of-two stride cannot evict a line that is half written.
template <std::int64_t Width>
void transpose_by_tiles(SourceRows source, DestinationRows destination, std::int64_t rows,
                        std::int64_t columns) {
  constexpr std::int64_t kRunBytes = 256;
  constexpr std::int64_t kTileRows = kRunBytes / Width;
  constexpr std::int64_t kTileColumns = 64 / Width;
  constexpr std::int64_t kUncachedBytes = 4 << 20;
  const bool streams = columns * destination.stride_bytes >= kUncachedBytes &&
                       destination.stride_bytes % 64 == 0 &&
                       reinterpret_cast<std::uintptr_t>(destination.data) % 64 == 0;
  alignas(64) std::byte buffer[kTileColumns * kRunBytes];
  for (std::int64_t row = 0; row < rows; row += kTileRows) {
    const std::int64_t height = std::min(kTileRows, rows - row);
    for (std::int64_t column = 0; column < columns; column += kTileColumns) {
      const std::int64_t breadth = std::min(kTileColumns, columns - column);
      transpose_by_squares<Width>(source.from<Width>(row, column), {buffer, kRunBytes}, height,
                                  breadth);
      for (std::int64_t line = 0; line < breadth; ++line) {
        std::byte* const run = destination.from<Width>(column + line, row).data;
        if (height < kTileRows) {
          std::memcpy(run, buffer + line * kRunBytes, static_cast<std::size_t>(height * Width));
        } else if (streams) {
          stream_bytes(buffer + line * kRunBytes, run, kRunBytes);
        } else {
          std::memcpy(run, buffer + line * kRunBytes, kRunBytes);
        }
      }
    }
  }
  if (streams) {
    hwy::FlushStream();
  }
}

/// Splits or merges a few interleaved channels, as between NHWC and NCHW. With their number
/// constant, the compiler vectorises these loops with shuffles.
template <std::int64_t Width, std::int64_t Channels>
bool transpose_channels(SourceRows source, DestinationRows destination, std::int64_t rows,
                        std::int64_t columns) {
  const std::byte* HWY_RESTRICT const in = source.data;
  std::byte* HWY_RESTRICT const out = destination.data;
  if (columns == Channels && source.stride_bytes == Channels * Width) {
    for (std::int64_t channel = 0; channel < Channels; ++channel) {
      for (std::int64_t row = 0; row < rows; ++row) {
        std::memcpy(out + channel * destination.stride_bytes + row * Width,
                    in + (row * Channels + channel) * Width, Width);
      }
    }
    return true;
  }
  if (rows == Channels && destination.stride_bytes == Channels * Width) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t channel = 0; channel < Channels; ++channel) {
        std::memcpy(out + (column * Channels + channel) * Width,
                    in + channel * source.stride_bytes + column * Width, Width);
      }
    }
    return true;
  }
  return false;
}

template <std::int64_t Width>
void transpose_of_width(const TransposedPlane& plane, const std::byte* in, std::byte* out) {
  const SourceRows source{in, plane.source_stride * Width};
  const DestinationRows destination{out, plane.destination_stride * Width};
  if (transpose_channels<Width, 2>(source, destination, plane.rows, plane.columns) ||
      transpose_channels<Width, 3>(source, destination, plane.rows, plane.columns) ||
      transpose_channels<Width, 4>(source, destination, plane.rows, plane.columns)) {
    return;
  }
  if (plane.rows * plane.columns * Width <= 4096) {
    transpose_by_squares<Width>(source, destination, plane.rows, plane.columns);
  } else {
    transpose_by_tiles<Width>(source, destination, plane.rows, plane.columns);
  }
}

void transpose_plane(const TransposedPlane& plane, const std::byte* in, std::byte* out) {
  // clang-format off
  switch (plane.width_bytes) {
    case 1:  return transpose_of_width<1>(plane, in, out);
    case 2:  return transpose_of_width<2>(plane, in, out);
    case 4:  return transpose_of_width<4>(plane, in, out);
    case 8:  return transpose_of_width<8>(plane, in, out);
    default: return transpose_of_width<16>(plane, in, out);
  }
  // clang-format on
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

void transpose(const TransposedPlane& plane, const std::byte* source, std::byte* destination) {
  TENSPECT_DISPATCH(transpose_plane)(plane, source, destination);
}

}  // namespace tenspect
#endif
