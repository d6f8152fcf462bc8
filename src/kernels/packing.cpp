#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packing.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cstring>

#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

// These plain loops are vectorised by the compiler, once for each target.

template <class Word>
HWY_INLINE void swap_words(std::span<std::byte> bytes) {
  for (std::size_t i = 0; i < bytes.size() / sizeof(Word); ++i) {
    Word word;
    std::memcpy(&word, bytes.data() + i * sizeof(Word), sizeof(Word));
    if constexpr (sizeof(Word) == 2) {
      word = __builtin_bswap16(word);
    } else if constexpr (sizeof(Word) == 4) {
      word = __builtin_bswap32(word);
    } else {
      word = __builtin_bswap64(word);
    }
    std::memcpy(bytes.data() + i * sizeof(Word), &word, sizeof(Word));
  }
}

void swap_all(std::span<std::byte> bytes, std::size_t width_bytes) {
  if (width_bytes == 2) {
    swap_words<std::uint16_t>(bytes);
  } else if (width_bytes == 4) {
    swap_words<std::uint32_t>(bytes);
  } else if (width_bytes == 8) {
    swap_words<std::uint64_t>(bytes);
  }
}

template <std::size_t PerByte>
HWY_INLINE void spread_bits(std::span<const std::byte> packed, std::byte* HWY_RESTRICT elements) {
  constexpr std::size_t kBits = 8 / PerByte;
  for (std::size_t i = 0; i < packed.size(); ++i) {
    for (std::size_t part = 0; part < PerByte; ++part) {
      elements[i * PerByte + part] = packed[i] >> (part * kBits) & std::byte{(1 << kBits) - 1};
    }
  }
}

void spread_all(std::int64_t per_byte, std::span<const std::byte> packed, std::byte* elements) {
  per_byte == 2 ? spread_bits<2>(packed, elements) : spread_bits<4>(packed, elements);
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

void swap_bytes(std::span<std::byte> bytes, std::size_t width_bytes) {
  TENSPECT_DISPATCH(swap_all)(bytes, width_bytes);
}

void unpack_bits(DType dtype, std::span<const std::byte> packed, std::byte* elements) {
  TENSPECT_DISPATCH(spread_all)(info_of(dtype).block_elements, packed, elements);
}

void pack_bits(DType dtype, std::span<const std::byte> elements, std::byte* packed) {
  const auto per_byte = static_cast<std::size_t>(info_of(dtype).block_elements);
  const std::size_t bits = 8 / per_byte;
  const auto mask = static_cast<std::byte>((1U << bits) - 1);
  for (std::size_t first = 0; first < elements.size(); first += per_byte) {
    std::byte combined{0};
    for (std::size_t part = 0; part < per_byte && first + part < elements.size(); ++part) {
      combined |= (elements[first + part] & mask) << (part * bits);
    }
    *packed++ = combined;
  }
}

}  // namespace tenspect
#endif
