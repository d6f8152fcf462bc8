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
#include "kernels/iq_grids.hpp"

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

/// Four unsigned float8 scales, and for each of them 8 bytes of nibbles.
HWY_INLINE void decode_nvfp4(Bytes block, float* out) {
  std::array<std::uint64_t, 8> codes;
  for (unsigned half = 0; half < 8; ++half) {
    codes[half] = load<std::uint64_t>(block + 4 + half / 2 * 8) >> (half % 2 * 4);
  }
  for (unsigned group = 0; group < 4; ++group) {
    // E4M3, halved. ggml takes its NaN for 0.
    const unsigned bits = block[group] == 0x7f ? 0 : block[group] & 0x7fU;
    const unsigned units = bits < 8 ? bits : (8 + bits % 8) << (bits / 8 - 1);
    const float scale = times(0x1p-10F, static_cast<int>(units));
    for (unsigned i = group * 16; i < group * 16 + 16; i += lanes()) {
      const Codes nibbles = bit_field(reinterpret_cast<Bytes>(codes.data()) + i, 0, 15);
      put(scaled(scale, looked_up(kMxfp4Levels, nibbles)), out + i);
    }
  }
}

/// The next base-3 digit of each byte, which holds them as a fraction of 256.
HWY_INLINE Codes ternary_digits(Codes bytes, Codes powers_of_three) {
  const Codes fractions = hn::And(hn::Mul(bytes, powers_of_three), hn::Set(CodeTag(), 255));
  return hn::ShiftRight<8>(hn::Add(fractions, hn::Add(fractions, fractions)));
}

/// Runs of 32 and 16 bytes of five digits, 4 bytes of four digits, d. A run's first digits come
/// first, then its second ones.
HWY_INLINE void decode_tq1_0(Bytes block, float* out) {
  static constexpr std::array<std::int32_t, 5> kPowers = {1, 3, 9, 27, 81};
  static constexpr std::array<std::int32_t, 16> kLastPowers = {1, 1, 1, 1, 3,  3,  3,  3,
                                                               9, 9, 9, 9, 27, 27, 27, 27};
  const float d = half_at(block + 52);
  for (unsigned i = 0; i < 240; i += lanes()) {
    const Codes bytes = bit_field(block + (i < 160 ? i % 32 : 32 + i % 16), 0, 255);
    const Codes powers = hn::Set(CodeTag(), kPowers[i < 160 ? i / 32 : (i - 160) / 16]);
    put(scaled(d, ternary_digits(bytes, powers), 1), out + i);
  }
  std::array<std::uint32_t, 4> last;
  last.fill(load<std::uint32_t>(block + 48));
  for (unsigned i = 0; i < 16; i += lanes()) {
    const Codes bytes = bit_field(reinterpret_cast<Bytes>(last.data()) + i, 0, 255);
    put(scaled(d, ternary_digits(bytes, hn::LoadU(CodeTag(), &kLastPowers[i])), 1), out + 240 + i);
  }
}

/// 64 bytes of codes, d.
HWY_INLINE void decode_tq2_0(Bytes block, float* out) {
  const float d = half_at(block + 64);
  for (unsigned i = 0; i < 256; i += lanes()) {
    put(scaled(d, two_bits(block, i), 1), out + i);
  }
}

// In the IQ1, IQ2 and IQ3 types each 8 elements are one point of a grid, or two in IQ3. Every
// product in them is exact, so the order of the factors is free.

constexpr std::uint64_t kOneInEachByte = 0x0101010101010101;

/// A block of 256 elements, from `point_at(i)` with the signed bytes of elements `8 * i` on, and
/// `scale_at(group)` for each 16 of them.
template <class PointAt, class ScaleAt>
HWY_INLINE void put_points(PointAt point_at, ScaleAt scale_at, float* out, int zero = 0) {
  std::array<std::uint64_t, 32> points;
  for (unsigned i = 0; i < 32; ++i) {
    points[i] = point_at(i);
  }
  const auto* codes = reinterpret_cast<const std::int8_t*>(points.data());
  for (unsigned group = 0; group < 16; ++group) {
    const float scale = scale_at(group);
    for (unsigned i = group * 16; i < group * 16 + 16; i += lanes()) {
      const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, CodeTag>(), codes + i);
      put(scaled(scale, hn::PromoteTo(CodeTag(), narrow), zero), out + i);
    }
  }
}

/// Negates byte `i` where bit `i` of `signs` is set. No magnitude is 0, so nothing carries.
HWY_INLINE std::uint64_t with_signs(std::uint64_t magnitudes, unsigned signs) {
  const std::uint64_t own_bits = signs * kOneInEachByte & 0x8040201008040201;
  const std::uint64_t ones = (own_bits + 127 * kOneInEachByte) >> 7U & kOneInEachByte;
  return (magnitudes ^ ones * 255) + ones;
}

/// The low 7 bits, and an eighth that makes the number of minus signs even.
HWY_INLINE unsigned even_signs(unsigned bits) {
  return (bits & 127U) | static_cast<unsigned>(__builtin_parity(bits & 127U)) << 7U;
}

/// `unit` times 1, 3, 5, ...
HWY_INLINE float odd_multiple(float unit, unsigned code) {
  return times(unit, static_cast<int>(2 * code + 1));
}

HWY_INLINE unsigned nibble_at(Bytes bytes, unsigned i) { return bytes[i / 2] >> (i % 2 * 4) & 15U; }

/// d, and for each 32 elements 4 indices and a uint32 of four times 7 signs and a scale.
HWY_INLINE void decode_iq2_xxs(Bytes block, float* out) {
  const float unit = half_at(block) / 8;
  const auto word = [&](unsigned i) { return load<std::uint32_t>(block + 6 + 8 * i); };
  put_points(
      [&](unsigned i) {
        return with_signs(kIq2XxsGrid[block[2 + i / 4 * 8 + i % 4]],
                          even_signs(word(i / 4) >> (i % 4 * 7)));
      },
      [&](unsigned group) { return odd_multiple(unit, word(group / 2) >> 28U); }, out);
}

/// d, 32 uint16 of a 9-bit index and 7 signs, 8 bytes of 4-bit scales.
HWY_INLINE void decode_iq2_xs(Bytes block, float* out) {
  const float unit = half_at(block) / 8;
  put_points(
      [&](unsigned i) {
        const unsigned code = load<std::uint16_t>(block + 2 + 2 * i);
        return with_signs(kIq2XsGrid[code & 511U], even_signs(code >> 9U));
      },
      [&](unsigned group) { return odd_multiple(unit, nibble_at(block + 66, group)); }, out);
}

/// d, 32 indices, 32 bytes of signs, 8 bytes of the indices' top 2 bits, 8 bytes of 4-bit scales.
HWY_INLINE void decode_iq2_s(Bytes block, float* out) {
  const float unit = half_at(block) / 8;
  put_points(
      [&](unsigned i) {
        const unsigned top = block[66 + i / 4] >> (i % 4 * 2) & 3U;
        return with_signs(kIq2SGrid[block[2 + i] | top << 8U], block[34 + i]);
      },
      [&](unsigned group) { return odd_multiple(unit, nibble_at(block + 74, group)); }, out);
}

/// d, 64 indices, 8 uint32 of four times 7 signs and a scale.
HWY_INLINE void decode_iq3_xxs(Bytes block, float* out) {
  const float unit = half_at(block) / 4;
  const auto word = [&](unsigned i) { return load<std::uint32_t>(block + 66 + 4 * i); };
  const auto half = [&](unsigned i) -> std::uint64_t { return kIq3XxsGrid[block[2 + i]]; };
  put_points(
      [&](unsigned i) {
        return with_signs(half(2 * i) | half(2 * i + 1) << 32U,
                          even_signs(word(i / 4) >> (i % 4 * 7)));
      },
      [&](unsigned group) { return odd_multiple(unit, word(group / 2) >> 28U); }, out);
}

/// d, 64 indices, 8 bytes of their top bits, 32 bytes of signs, 4 bytes of 4-bit scales.
HWY_INLINE void decode_iq3_s(Bytes block, float* out) {
  const float d = half_at(block);
  const auto half = [&](unsigned i) -> std::uint64_t {
    return kIq3SGrid[block[2 + i] | (block[66 + i / 8] >> (i % 8) & 1U) << 8U];
  };
  put_points(
      [&](unsigned i) { return with_signs(half(2 * i) | half(2 * i + 1) << 32U, block[74 + i]); },
      [&](unsigned group) { return odd_multiple(d, nibble_at(block + 106, group / 2)); }, out);
}

/// An IQ1 value is -1, 0 or 1, shifted up or down by an eighth. This gives eighths, from 9 for 0.
HWY_INLINE std::uint64_t iq1_point(unsigned index, bool is_shifted_down) {
  return kIq1Grid[index] + (is_shifted_down ? 0 : 2 * kOneInEachByte);
}
constexpr int kIq1Zero = 9;

/// d, 32 indices, 8 uint16 of four times their top 3 bits, a 3-bit scale and the shift's sign.
HWY_INLINE void decode_iq1_s(Bytes block, float* out) {
  const float unit = half_at(block) / 8;
  const auto word = [&](unsigned i) -> unsigned { return load<std::uint16_t>(block + 34 + 2 * i); };
  put_points(
      [&](unsigned i) {
        const unsigned top = word(i / 4) >> (i % 4 * 3) & 7U;
        return iq1_point(block[2 + i] | top << 8U, word(i / 4) >= 0x8000);
      },
      [&](unsigned group) { return odd_multiple(unit, word(group / 2) >> 12U & 7U); }, out,
      kIq1Zero);
}

/// 32 indices, 32 nibbles of their top 3 bits and the shift's sign, 4 uint16 of four 3-bit scales
/// and a nibble of d.
HWY_INLINE void decode_iq1_m(Bytes block, float* out) {
  const auto word = [&](unsigned i) -> unsigned { return load<std::uint16_t>(block + 48 + 2 * i); };
  const auto d = static_cast<std::uint16_t>(word(0) >> 12U | word(1) >> 12U << 4U |
                                            word(2) >> 12U << 8U | word(3) >> 12U << 12U);
  const float unit = half_at(reinterpret_cast<Bytes>(&d)) / 8;
  put_points(
      [&](unsigned i) {
        const unsigned top = nibble_at(block + 32, i);
        return iq1_point(block[i] | (top & 7U) << 8U, top >= 8);
      },
      [&](unsigned group) { return odd_multiple(unit, word(group / 4) >> (group % 4 * 3) & 7U); },
      out, kIq1Zero);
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
    case DType::NVFP4: return decode_each_block<decode_nvfp4>;
    case DType::TQ1_0: return decode_each_block<decode_tq1_0>;
    case DType::TQ2_0: return decode_each_block<decode_tq2_0>;
    case DType::IQ1_S: return decode_each_block<decode_iq1_s>;
    case DType::IQ1_M: return decode_each_block<decode_iq1_m>;
    case DType::IQ2_XXS: return decode_each_block<decode_iq2_xxs>;
    case DType::IQ2_XS: return decode_each_block<decode_iq2_xs>;
    case DType::IQ2_S: return decode_each_block<decode_iq2_s>;
    case DType::IQ3_XXS: return decode_each_block<decode_iq3_xxs>;
    case DType::IQ3_S: return decode_each_block<decode_iq3_s>;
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

/// A field of a block that is wider than a byte, or several that are evenly spaced.
struct WideField {
  std::size_t offset_bytes = 0;
  std::size_t size_bytes = 0;
  std::size_t count = size_bytes > 0 ? 1 : 0;
  std::size_t stride_bytes = size_bytes;
};

std::array<WideField, 2> wide_fields_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Q4_1: case DType::Q4_K: case DType::Q5_K: case DType::IQ4_XS: return {{{0, 2, 2}}};
    case DType::Q5_0: return {{{0, 2}, {2, 4}}};
    case DType::Q5_1: return {{{0, 2, 2}, {4, 4}}};
    case DType::Q2_K: return {{{80, 2, 2}}};
    case DType::Q3_K: return {{{108, 2}}};
    case DType::Q6_K: return {{{208, 2}}};
    case DType::TQ1_0: return {{{52, 2}}};
    case DType::TQ2_0: return {{{64, 2}}};
    case DType::IQ1_S: return {{{0, 2}, {34, 2, 8}}};
    case DType::IQ1_M: return {{{48, 2, 4}}};
    case DType::IQ2_XXS: return {{{0, 2}, {6, 4, 8, 8}}};
    case DType::IQ2_XS: return {{{0, 2, 33}}};
    case DType::IQ3_XXS: return {{{0, 2}, {66, 4, 8}}};
    case DType::MXFP4: case DType::NVFP4: return {};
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
    for (std::size_t block = 0; block < block_count; ++block) {
      for (std::size_t i = 0; i < field.count; ++i) {
        std::byte* const start =
            blocks + block * block_bytes + field.offset_bytes + i * field.stride_bytes;
        std::reverse(start, start + field.size_bytes);
      }
    }
  }
}

}  // namespace tenspect
#endif
