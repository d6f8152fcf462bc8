#include "formats/chunked/chunk_steps.hpp"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "io/codecs/checksums.hpp"
#include "io/codecs/crc.hpp"
#include "kernels/packing.hpp"

namespace tenspect {
namespace {

using StepInput = std::span<const std::byte>;
using StepRoom = std::span<std::byte>;

/// Removes the first bytes of `in`, and returns them.
StepInput take_bytes(StepInput& in, std::size_t size_bytes) {
  if (size_bytes > in.size()) {
    fail("it is cut off");
  }
  return std::exchange(in, in.subspan(size_bytes)).first(size_bytes);
}

template <class Number>
std::size_t take_number(StepInput& in, ByteOrder order = ByteOrder::Big) {
  return load<Number>(take_bytes(in, sizeof(Number)).data(), order);
}

/// With a width that it knows, the compiler interleaves whole vectors.
template <class Width>
void interleave(Width width, std::size_t count, const std::byte* __restrict in,
                std::byte* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < width; ++byte) {
      out[i * width + byte] = in[byte * count + i];
    }
  }
}

template <std::size_t kWidth>
using FixedWidth = std::integral_constant<std::size_t, kWidth>;

/// Bytes after the last whole element were left as they are.
void unshuffle(std::size_t width, StepInput in, std::byte* out) {
  const std::size_t count = in.size() / width;
  switch (width) {
    case 2:
      interleave(FixedWidth<2>(), count, in.data(), out);
      break;
    case 4:
      interleave(FixedWidth<4>(), count, in.data(), out);
      break;
    case 8:
      interleave(FixedWidth<8>(), count, in.data(), out);
      break;
    default:
      interleave(width, count, in.data(), out);
  }
  std::ranges::copy(in.subspan(count * width), out + count * width);
}

/// For rows that each hold one bit of every element, of which there is a multiple of eight.
void unshuffle_bits(std::size_t width, StepInput in, std::byte* out) {
  const std::size_t row_bytes = in.size() / width / 8;
  for (std::size_t byte = 0; byte < width; ++byte) {
    for (std::size_t octet = 0; octet < row_bytes; ++octet) {
      std::uint64_t bits = 0;
      for (std::size_t bit = 0; bit < 8; ++bit) {
        bits |= static_cast<std::uint64_t>(in[(byte * 8 + bit) * row_bytes + octet]) << 8 * bit;
      }
      // Transposes the 8 by 8 bits, by swapping ever larger corners.
      for (const auto& [shift, mask] : {std::pair{7, 0x00aa00aa00aa00aaULL},
                                        {14, 0x0000cccc0000ccccULL},
                                        {28, 0x00000000f0f0f0f0ULL}}) {
        const std::uint64_t swapped = (bits ^ bits >> shift) & mask;
        bits ^= swapped ^ swapped << shift;
      }
      for (std::size_t i = 0; i < 8; ++i) {
        out[(octet * 8 + i) * width + byte] = static_cast<std::byte>(bits >> 8 * i);
      }
    }
  }
}

}  // namespace

std::span<std::byte> room_for(std::size_t size_bytes, std::span<std::byte> room) {
  if (size_bytes > room.size()) {
    fail("it holds {} bytes, but at most {} are expected", size_bytes, room.size());
  }
  return room.first(size_bytes);
}

ChunkStep whole_chunk_step() {
  return [](StepInput in, StepRoom /*room*/) { return in; };
}

ChunkStep decompress_step(Codec codec) {
  return [codec](StepInput in, StepRoom room) { return room.first(decompress(codec, in, room)); };
}

ChunkStep sized_lz4_step() {
  return [](StepInput in, StepRoom room) {
    const StepRoom out = room_for(take_number<std::uint32_t>(in, ByteOrder::Little), room);
    decompress_exactly(Codec::Lz4Block, in, out);
    return out;
  };
}

ChunkStep blocked_lz4_step() {
  return [](StepInput in, StepRoom room) {
    const StepRoom out = room_for(take_number<std::uint64_t>(in), room);
    const std::size_t block_bytes = take_number<std::uint32_t>(in);
    for (StepRoom rest = out; !rest.empty();) {
      const StepRoom block = rest.first(std::min(block_bytes, rest.size()));
      const StepInput saved = take_bytes(in, take_number<std::uint32_t>(in));
      if (saved.size() == block.size()) {
        std::ranges::copy(saved, block.begin());
      } else {
        decompress_exactly(Codec::Lz4Block, saved, block);
      }
      rest = rest.subspan(block.size());
    }
    return out;
  };
}

ChunkStep bitshuffle_step(std::size_t width_bytes, std::size_t block_elements,
                          std::optional<Codec> codec) {
  return [=](StepInput in, StepRoom room) {
    const StepRoom out = room_for(codec ? take_number<std::uint64_t>(in) : in.size(), room);
    std::size_t most = codec ? take_number<std::uint32_t>(in) / width_bytes : block_elements;
    // The format fixes its default block: 8 KiB, and at least 128 elements.
    most = most > 0 ? most : std::max<std::size_t>(8192 / width_bytes / 8 * 8, 128);
    std::vector<std::byte> buffer;
    StepRoom rest = out;
    while (const std::size_t count = std::min(most, rest.size() / width_bytes) / 8 * 8) {
      buffer.resize(count * width_bytes);
      if (codec) {
        decompress_exactly(*codec, take_bytes(in, take_number<std::uint32_t>(in)), buffer);
      }
      unshuffle_bits(width_bytes, codec ? buffer : take_bytes(in, buffer.size()), rest.data());
      rest = rest.subspan(buffer.size());
    }
    std::ranges::copy(take_bytes(in, rest.size()), rest.begin());
    return out;
  };
}

ChunkStep unshuffle_step(std::size_t width_bytes) {
  return [width_bytes](StepInput in, StepRoom room) -> StepInput {
    if (width_bytes <= 1) {
      return in;
    }
    const StepRoom out = room_for(in.size(), room);
    unshuffle(width_bytes, in, out.data());
    return out;
  };
}

ChunkStep swap_step(std::size_t width_bytes) {
  return [width_bytes](StepInput in, StepRoom room) {
    const StepRoom out = room_for(in.size(), room);
    std::ranges::copy(in, out.begin());
    swap_bytes(out.first(out.size() / width_bytes * width_bytes), width_bytes);
    return out;
  };
}

ChunkStep checksum_step(Checksum checksum, ChecksumPlace place) {
  struct Row {
    std::string_view name;
    std::uint32_t (*sum_of)(StepInput);
  };
  static constexpr auto kCrc32 = [](StepInput bytes) { return crc32_of(bytes); };
  static constexpr std::array<Row, 4> kRows{{{"CRC-32", kCrc32},
                                             {"CRC-32C", crc32c_of},
                                             {"Adler-32", adler32_of},
                                             {"Fletcher-32", fletcher32_of}}};
  return [row = kRows[static_cast<std::size_t>(checksum)], place](StepInput in, StepRoom) {
    const StepInput before = take_bytes(
        in, place == ChecksumPlace::End ? in.size() - std::min<std::size_t>(in.size(), 4) : 0);
    const std::size_t stated = take_number<std::uint32_t>(in, ByteOrder::Little);
    const StepInput content = place == ChecksumPlace::End ? before : in;
    if (row.sum_of(content) != stated) {
      fail("it is damaged: its {} checksum does not match", row.name);
    }
    return content;
  };
}

}  // namespace tenspect
