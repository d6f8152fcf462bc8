// clang-format off
#include "kernels/simd_dispatch.hpp"

#include "kernels/dequantise.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "base/byte_order.hpp"
#include "layout/dtype_table.hpp"
#include "base/fail.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dequantise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Any 16 elements in a row share a scale, and take their bits from 16 bytes in a row.
using FloatTag = hn::CappedTag<float, 16>;
using CodeTag = hn::Rebind<std::int32_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Codes = hn::Vec<CodeTag>;
using Bytes = const std::uint8_t*;

HWY_INLINE int lanes() { return static_cast<int>(hn::Lanes(FloatTag())); }

/// Inline, unlike `decode_small_float`, because some types have one for every 32 elements.
HWY_INLINE float half_at(Bytes bytes) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const hn::FixedTag<float, 4> floats;
  const auto bits = hn::Set(hn::FixedTag<std::uint16_t, 4>(), load<std::uint16_t>(bytes));
  return hn::GetLane(hn::PromoteTo(floats, hn::BitCast(hn::FixedTag<hwy::float16_t, 4>(), bits)));
#else
  // Below AVX2, Highway 1.0 turns infinities and NaNs into finite values.
  const std::uint32_t half = load<std::uint16_t>(bytes);
  const std::uint32_t magnitude = half & 0x7fffU;
  const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const std::uint32_t bits = magnitude < 0x400U ? subnormal : (magnitude << 13U) + rebias;
  return std::bit_cast<float>(bits | (half & 0x8000U) << 16U);
#endif
}

HWY_INLINE float times(float scale, int code) { return scale * static_cast<float>(code); }

// Each of these gives the bits of the elements from `i` on.

HWY_INLINE Codes bit_field(Bytes bytes, int shift, int mask) {
  const Codes wide =
      hn::PromoteTo(CodeTag(), hn::LoadU(hn::Rebind<std::uint8_t, CodeTag>(), bytes));
  return hn::And(hn::ShiftRightSame(wide, shift), hn::Set(CodeTag(), mask));
}

/// The low nibbles of `Run` bytes come first, then their high nibbles, then the next bytes.
template <int Run>
HWY_INLINE Codes four_bits(Bytes bytes, unsigned i) {
  return bit_field(bytes + i / (2 * Run) * Run + i % Run, static_cast<int>(i / Run % 2 * 4), 15);
}

HWY_INLINE Codes two_bits(Bytes bytes, unsigned i) {
  return bit_field(bytes + i / 128 * 32 + i % 32, static_cast<int>(i / 32 % 4 * 2), 3);
}

HWY_INLINE Codes one_bit(Bytes bytes, unsigned i) {
  return bit_field(bytes + i % 32, static_cast<int>(i / 32), 1);
}

/// Four bytes with the top bit of each element, then 16 bytes of nibbles.
HWY_INLINE Codes five_bits(Bytes bytes, unsigned i) {
  static constexpr std::array<std::int32_t, 16> kLaneBits = {
      1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  const Codes top = hn::Set(CodeTag(), static_cast<std::int32_t>(load<std::uint32_t>(bytes) >> i));
  const auto is_set = hn::TestBit(top, hn::LoadU(CodeTag(), kLaneBits.data()));
  return hn::Or(four_bits<16>(bytes + 4, i), hn::IfThenElseZero(is_set, hn::Set(CodeTag(), 16)));
}

// The order of these operations is ggml's, which decides the last bit.

HWY_INLINE Floats scaled(float scale, Codes codes, int zero = 0) {
  const Codes centred = hn::Sub(codes, hn::Set(CodeTag(), zero));
  return hn::Mul(hn::Set(FloatTag(), scale), hn::ConvertTo(FloatTag(), centred));
}

using Levels = std::array<std::int8_t, 16>;

HWY_INLINE Codes looked_up(const Levels& levels, Codes codes) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(CodeTag(), levels[hn::GetLane(codes)]);
#else
  // Each level lands in the top byte of its lane, and the shift back extends its sign.
  const hn::Repartition<std::int8_t, CodeTag> bytes;
  const auto indices = hn::BitCast(bytes, hn::ShiftLeft<24>(codes));
  const auto found = hn::TableLookupBytes(hn::LoadDup128(bytes, levels.data()), indices);
  return hn::ShiftRight<24>(hn::BitCast(CodeTag(), found));
#endif
}

HWY_INLINE Floats plus(Floats values, float shift) {
  return hn::Add(values, hn::Set(FloatTag(), shift));
}

/// For a product that is exact, so that it does not matter whether the target fuses the two.
HWY_INLINE Floats scaled_minus(float scale, Codes codes, float minimum) {
  return hn::MulSub(hn::Set(FloatTag(), scale), hn::ConvertTo(FloatTag(), codes),
                    hn::Set(FloatTag(), minimum));
}

HWY_INLINE void put(Floats values, float* out) { hn::StoreU(values, FloatTag(), out); }

// One block of each type. The comments list its fields; `d`, `m` and `dmin` are float16.

/// d, 16 bytes of nibbles.
HWY_INLINE void decode_q4_0(Bytes block, float* out) {
  const float d = half_at(block);
  for (unsigned i = 0; i < 32; i += lanes()) {
    put(scaled(d, four_bits<16>(block + 2, i), 8), out + i);
  }
}

/// d, m, 16 bytes of nibbles.
HWY_INLINE void decode_q4_1(Bytes block, float* out) {
  const float d = half_at(block);
  const float m = half_at(block + 2);
  for (unsigned i = 0; i < 32; i += lanes()) {
    put(plus(scaled(d, four_bits<16>(block + 4, i)), m), out + i);
  }
}

/// d, 20 bytes of codes.
HWY_INLINE void decode_q5_0(Bytes block, float* out) {
  const float d = half_at(block);
  for (unsigned i = 0; i < 32; i += lanes()) {
    put(scaled(d, five_bits(block + 2, i), 16), out + i);
  }
}

/// d, m, 20 bytes of codes.
HWY_INLINE void decode_q5_1(Bytes block, float* out) {
  const float d = half_at(block);
  const float m = half_at(block + 2);
  for (unsigned i = 0; i < 32; i += lanes()) {
    put(plus(scaled(d, five_bits(block + 4, i)), m), out + i);
  }
}

/// d, 32 signed bytes.
HWY_INLINE void decode_q8_0(Bytes block, float* out) {
  const float d = half_at(block);
  const auto* codes = reinterpret_cast<const std::int8_t*>(block + 2);
  for (unsigned i = 0; i < 32; i += lanes()) {
    const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, CodeTag>(), codes + i);
    put(scaled(d, hn::PromoteTo(CodeTag(), narrow)), out + i);
  }
}

/// 16 bytes of 4-bit scales and minima, 64 bytes of codes, d, dmin.
HWY_INLINE void decode_q2_k(Bytes block, float* out) {
  const float d = half_at(block + 80);
  const float dmin = half_at(block + 82);
  HWY_UNROLL(16)
  for (unsigned group = 0; group < 16; ++group) {
    const float scale = times(d, block[group] & 15);
    const float minimum = times(dmin, block[group] >> 4);
    for (unsigned i = group * 16; i < group * 16 + 16; i += lanes()) {
      put(scaled_minus(scale, two_bits(block + 16, i), minimum), out + i);
    }
  }
}

/// 32 bytes of top bits, 64 bytes of low bits, 12 bytes of 6-bit scales, d.
HWY_INLINE void decode_q3_k(Bytes block, float* out) {
  const float d = half_at(block + 108);
  const Bytes scales = block + 96;
  HWY_UNROLL(16)
  for (unsigned group = 0; group < 16; ++group) {
    const int low = scales[group % 8] >> (group / 8 * 4) & 15;
    const int high = scales[8 + group % 4] >> (group / 4 * 2) & 3;
    const float scale = times(d, low + 16 * high - 32);
    for (unsigned i = group * 16; i < group * 16 + 16; i += lanes()) {
      const Codes codes = hn::Or(two_bits(block + 32, i), hn::ShiftLeft<2>(one_bit(block, i)));
      put(scaled(scale, codes, 4), out + i);
    }
  }
}

/// The eight scales, then the eight minima, of Q4_K and Q5_K. Four are unpacked in each word.
HWY_INLINE std::array<std::uint8_t, 16> six_bit_factors(Bytes bytes) {
  const auto scales = load<std::uint32_t>(bytes);
  const auto minima = load<std::uint32_t>(bytes + 4);
  const auto nibbles = load<std::uint32_t>(bytes + 8);
  return std::bit_cast<std::array<std::uint8_t, 16>>(std::array<std::uint32_t, 4>{
      scales & 0x3f3f3f3fU, (nibbles & 0x0f0f0f0fU) | (scales >> 2U & 0x30303030U),
      minima & 0x3f3f3f3fU, (nibbles >> 4U & 0x0f0f0f0fU) | (minima >> 2U & 0x30303030U)});
}

HWY_INLINE std::array<float, 8> times_eight(float scale, Bytes factors) {
  const hn::CappedTag<float, 8> floats;
  const hn::RebindToSigned<decltype(floats)> wide;
  std::array<float, 8> products;
  for (std::size_t i = 0; i < products.size(); i += hn::Lanes(floats)) {
    const auto narrow = hn::LoadU(hn::Rebind<std::uint8_t, decltype(floats)>(), factors + i);
    hn::StoreU(hn::Mul(hn::Set(floats, scale), hn::ConvertTo(floats, hn::PromoteTo(wide, narrow))),
               floats, products.data() + i);
  }
  return products;
}

/// Q4_K and Q5_K: d, dmin, 12 bytes of 6-bit scales and minima, 32 bytes of top bits in Q5_K,
/// 128 bytes of nibbles.
template <int Bits>
HWY_INLINE void decode_q4_or_q5_k(Bytes block, float* out) {
  const std::array<std::uint8_t, 16> factors = six_bit_factors(block + 4);
  const std::array<float, 8> scales = times_eight(half_at(block), factors.data());
  const std::array<float, 8> minima = times_eight(half_at(block + 2), factors.data() + 8);
  HWY_UNROLL(8)
  for (unsigned group = 0; group < 8; ++group) {
    for (unsigned lane = 0; lane < 32; lane += lanes()) {
      const unsigned i = group * 32 + lane;
      Codes codes = four_bits<32>(block + (Bits == 5 ? 48 : 16), i);
      if constexpr (Bits == 5) {
        codes = hn::Or(codes, hn::ShiftLeft<4>(one_bit(block + 16, i)));
      }
      put(scaled_minus(scales[group], codes, minima[group]), out + i);
    }
  }
}

/// 128 bytes of nibbles, 64 bytes of top bits, 16 signed scales, d.
HWY_INLINE void decode_q6_k(Bytes block, float* out) {
  const float d = half_at(block + 208);
  HWY_UNROLL(16)
  for (unsigned group = 0; group < 16; ++group) {
    const float scale = times(d, static_cast<std::int8_t>(block[192 + group]));
    for (unsigned i = group * 16; i < group * 16 + 16; i += lanes()) {
      const Codes top = hn::ShiftLeft<4>(two_bits(block + 128, i));
      put(scaled(scale, hn::Or(four_bits<64>(block, i), top), 32), out + i);
    }
  }
}

alignas(16) constexpr Levels kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                           1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the float4 values, with +0 for -0 as in ggml.
alignas(16) constexpr Levels kMxfp4Levels = {0, 1,  2,  3,  4,  6,  8,  12,
                                             0, -1, -2, -3, -4, -6, -8, -12};

HWY_INLINE void put_32_levels(float scale, const Levels& levels, Bytes nibbles, float* out) {
  for (unsigned i = 0; i < 32; i += lanes()) {
    put(scaled(scale, looked_up(levels, four_bits<16>(nibbles, i))), out + i);
  }
}

/// d, 16 bytes of nibbles.
HWY_INLINE void decode_iq4_nl(Bytes block, float* out) {
  put_32_levels(half_at(block), kIq4Levels, block + 2, out);
}

/// d, a uint16 of the scales' top bits, 4 bytes of their nibbles, 128 bytes of nibbles.
HWY_INLINE void decode_iq4_xs(Bytes block, float* out) {
  const float d = half_at(block);
  for (unsigned group = 0; group < 8; ++group) {
    const int low = block[4 + group / 2] >> (group % 2 * 4) & 15;
    const int high = load<std::uint16_t>(block + 2) >> (group * 2) & 3;
    put_32_levels(times(d, low + 16 * high - 32), kIq4Levels, block + 8 + group * 16,
                  out + group * 32);
  }
}

/// An exponent, 16 bytes of nibbles.
HWY_INLINE void decode_mxfp4(Bytes block, float* out) {
  // 2^(exponent - 128), which is subnormal for the first two.
  const std::uint32_t exponent = block[0];
  const std::uint32_t bits = exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23U;
  put_32_levels(std::bit_cast<float>(bits), kMxfp4Levels, block + 1, out);
}

template <void (*DecodeBlock)(Bytes, float*)>
void decode_each_block(const DTypeInfo& type, Bytes HWY_RESTRICT blocks, std::size_t count,
                       float* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) {
    DecodeBlock(blocks + i * type.block_bytes, out + i * type.block_elements);
  }
}

using BlockDecoder = void (*)(const DTypeInfo&, Bytes, std::size_t, float*);

BlockDecoder block_decoder(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Q4_0: return decode_each_block<decode_q4_0>;
    case DType::Q4_1: return decode_each_block<decode_q4_1>;
    case DType::Q5_0: return decode_each_block<decode_q5_0>;
    case DType::Q5_1: return decode_each_block<decode_q5_1>;
    case DType::Q8_0: return decode_each_block<decode_q8_0>;
    case DType::Q2_K: return decode_each_block<decode_q2_k>;
    case DType::Q3_K: return decode_each_block<decode_q3_k>;
    case DType::Q4_K: return decode_each_block<decode_q4_or_q5_k<4>>;
    case DType::Q5_K: return decode_each_block<decode_q4_or_q5_k<5>>;
    case DType::Q6_K: return decode_each_block<decode_q6_k>;
    case DType::IQ4_NL: return decode_each_block<decode_iq4_nl>;
    case DType::IQ4_XS: return decode_each_block<decode_iq4_xs>;
    case DType::MXFP4: return decode_each_block<decode_mxfp4>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {
namespace {

/// A field of a block that is wider than a byte.
struct WideField {
  std::size_t offset_bytes = 0;
  std::size_t size_bytes = 0;
};

std::array<WideField, 3> wide_fields_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Q4_1: case DType::Q4_K: case DType::Q5_K: case DType::IQ4_XS:
      return {{{0, 2}, {2, 2}}};
    case DType::Q5_0: return {{{0, 2}, {2, 4}}};
    case DType::Q5_1: return {{{0, 2}, {2, 2}, {4, 4}}};
    case DType::Q2_K: return {{{80, 2}, {82, 2}}};
    case DType::Q3_K: return {{{108, 2}}};
    case DType::Q6_K: return {{{208, 2}}};
    case DType::MXFP4: return {};
    default: return {{{0, 2}}};
  }
  // clang-format on
}

}  // namespace

bool can_dequantise(DType dtype) { return TENSPECT_DISPATCH(block_decoder)(dtype) != nullptr; }

void dequantise(DType dtype, const std::byte* blocks, std::size_t block_count, float* out) {
  const auto decode_blocks = TENSPECT_DISPATCH(block_decoder)(dtype);
  if (decode_blocks == nullptr) {
    fail("{} values are not decoded", name_of(dtype));
  }
  decode_blocks(info_of(dtype), reinterpret_cast<const std::uint8_t*>(blocks), block_count, out);
}

void swap_block_bytes(DType dtype, std::byte* blocks, std::size_t block_count) {
  const std::size_t block_bytes = info_of(dtype).block_bytes;
  for (const WideField& field : wide_fields_of(dtype)) {
    for (std::size_t block = 0; block < block_count && field.size_bytes > 0; ++block) {
      std::byte* const start = blocks + block * block_bytes + field.offset_bytes;
      std::reverse(start, start + field.size_bytes);
    }
  }
}

}  // namespace tenspect
#endif
