// clang-format off
#include "kernels/simd_dispatch.hpp"

#include "kernels/codes.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Moves the eight lowest fields of `Bits` into a byte each, by halving the runs three times.
template <unsigned Bits>
HWY_INLINE std::uint64_t spread_octet(std::uint64_t bits) {
  constexpr std::uint64_t kFour = (std::uint64_t{1} << 4 * Bits) - 1;
  constexpr std::uint64_t kTwo = ((std::uint64_t{1} << 2 * Bits) - 1) * 0x0000000100000001;
  constexpr std::uint64_t kOne = ((std::uint64_t{1} << Bits) - 1) * 0x0001000100010001;
  bits = (bits & kFour) | (bits >> 4 * Bits & kFour) << 32U;
  bits = (bits & kTwo) | (bits >> 2 * Bits & kTwo) << 16U;
  return (bits & kOne) | (bits >> Bits & kOne) << 8U;
}

/// Puts the nibbles of a word in `LowFirst` order.
template <CodeOrder Order>
HWY_INLINE std::uint64_t in_order(std::uint64_t word) {
  const auto swap = [&](std::uint64_t mask, unsigned distance) HWY_ATTR {
    const std::uint64_t changed = (word ^ word >> distance) & mask;
    word ^= changed | changed << distance;
  };
  if constexpr (Order == CodeOrder::HighNibbleFirst) {
    swap(0x0f0f0f0f, 4);
  } else if constexpr (Order == CodeOrder::EvenThenOdd) {
    swap(0x0000ff00, 8);
    swap(0x00f000f0, 4);
  }
  return word;
}

// The plain loops are vectorised by the compiler, once for each target.

template <unsigned Bits, CodeOrder Order = CodeOrder::LowFirst>
void unpack_each_octet(const std::byte* HWY_RESTRICT packed, std::size_t octet_count,
                       std::byte* HWY_RESTRICT out) {
  using Word = std::conditional_t<Bits <= 2, std::uint16_t,
                                  std::conditional_t<Bits <= 4, std::uint32_t, std::uint64_t>>;
  for (std::size_t octet = 0; octet < octet_count; ++octet) {
    Word word = 0;
    std::memcpy(&word, packed + octet * Bits, sizeof word);
    const std::uint64_t codes = spread_octet<Bits>(in_order<Order>(word));
    std::memcpy(out + octet * 8, &codes, 8);
  }
}

void unpack_any_octets(int bits, CodeOrder order, const std::byte* packed, std::size_t octet_count,
                       std::byte* out) {
  static constexpr std::array kByBits{
      unpack_each_octet<1>, unpack_each_octet<2>, unpack_each_octet<3>, unpack_each_octet<4>,
      unpack_each_octet<5>, unpack_each_octet<6>, unpack_each_octet<7>, unpack_each_octet<8>};
  static constexpr std::array kByOrder{unpack_each_octet<4>,
                                       unpack_each_octet<4, CodeOrder::HighNibbleFirst>,
                                       unpack_each_octet<4, CodeOrder::EvenThenOdd>};
  (bits == 4 ? kByOrder[static_cast<std::size_t>(order)] : kByBits[bits - 1])(packed, octet_count,
                                                                              out);
}

void extract_each_code(int bits, int shift, const std::uint32_t* HWY_RESTRICT low,
                       const std::uint32_t* HWY_RESTRICT high, std::span<std::uint8_t> out) {
  std::uint8_t* HWY_RESTRICT const codes = out.data();
  const std::uint32_t mask = (1U << bits) - 1;
  for (std::size_t i = 0; i < out.size(); ++i) {
    // In two steps, since a shift by 32 is undefined.
    codes[i] = static_cast<std::uint8_t>((low[i] >> shift | high[i] << 1U << (31 - shift)) & mask);
  }
}

void look_up_each_code(std::span<const float> book, const std::uint8_t* HWY_RESTRICT codes,
                       std::span<float> out) {
  std::size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  // A book of 16 fits one to four registers.
  const hn::CappedTag<float, 16> floats;
  const hn::RebindToSigned<decltype(floats)> integers;
  const hn::Rebind<std::uint8_t, decltype(floats)> bytes;
  const auto lanes = static_cast<int>(hn::Lanes(floats));
  for (; book.size() == 16 && done + lanes <= out.size(); done += lanes) {
    const auto wide = hn::PromoteTo(integers, hn::LoadU(bytes, codes + done));
    const auto places = hn::IndicesFromVec(floats, hn::And(wide, hn::Set(integers, lanes - 1)));
    auto found = hn::TableLookupLanes(hn::LoadU(floats, book.data()), places);
    for (int first = lanes; first < 16; first += lanes) {
      found = hn::IfThenElse(hn::RebindMask(floats, hn::Gt(wide, hn::Set(integers, first - 1))),
                             hn::TableLookupLanes(hn::LoadU(floats, &book[first]), places), found);
    }
    hn::StoreU(found, floats, out.data() + done);
  }
#endif
  for (; done < out.size(); ++done) {
    out[done] = book[codes[done]];
  }
}

/// Scales the values at `at`. `entries` gives a vector of their scales, zeros or biases.
template <ScaleUse Use, class Tag, class Entries>
HWY_INLINE void scale_vector(Tag tag, const GroupRun& groups, float* at, Entries entries) {
  auto zero = hn::Set(tag, groups.zero_offset);
  if (groups.zeros != nullptr) {
    zero = hn::Add(entries(tag, groups.zeros), zero);
  }
  auto value = hn::Sub(hn::LoadU(tag, at), zero);
  const auto scale = entries(tag, groups.scales);
  value = Use == ScaleUse::Multiply ? hn::Mul(value, scale) : hn::Div(value, scale);
  hn::StoreU(groups.biases != nullptr ? hn::Add(value, entries(tag, groups.biases)) : value, tag,
             at);
}

template <ScaleUse Use>
HWY_INLINE void scale_groups_by(const GroupRun groups, std::span<float> values) {
  // The smallest usual group is 16.
  const hn::CappedTag<float, 16> many;
  const hn::CappedTag<float, 1> one;
  std::size_t at = 0;
  const auto scale_up_to = [&](std::size_t end, auto entries) HWY_ATTR {
    for (; at + hn::Lanes(many) <= end; at += hn::Lanes(many)) {
      scale_vector<Use>(many, groups, values.data() + at, entries);
    }
    for (; at < end; ++at) {
      scale_vector<Use>(one, groups, values.data() + at, entries);
    }
  };
  if (groups.group_elements == 1) {
    scale_up_to(values.size(),
                [&](auto tag, const float* row) HWY_ATTR { return hn::LoadU(tag, row + at); });
    return;
  }
  for (std::size_t group = 0; at < values.size(); ++group) {
    scale_up_to(std::min((group + 1) * groups.group_elements - groups.lead_elements, values.size()),
                [&](auto tag, const float* row) HWY_ATTR { return hn::Set(tag, row[group]); });
  }
}

void scale_each_group(const GroupRun& groups, std::span<float> values) {
  groups.scale_use == ScaleUse::Multiply ? scale_groups_by<ScaleUse::Multiply>(groups, values)
                                         : scale_groups_by<ScaleUse::Divide>(groups, values);
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {

void unpack_octets(int bits, CodeOrder order, const std::byte* packed, std::size_t octet_count,
                   std::byte* out) {
  TENSPECT_DISPATCH(unpack_any_octets)(bits, order, packed, octet_count, out);
}

void extract_codes(int bits, int shift, const std::uint32_t* low, const std::uint32_t* high,
                   std::span<std::uint8_t> out) {
  TENSPECT_DISPATCH(extract_each_code)(bits, shift, low, high, out);
}

void look_up_codes(std::span<const float> book, const std::uint8_t* codes, std::span<float> out) {
  TENSPECT_DISPATCH(look_up_each_code)(book, codes, out);
}

void scale_groups(const GroupRun& groups, std::span<float> values) {
  TENSPECT_DISPATCH(scale_each_group)(groups, values);
}

}  // namespace tenspect
#endif
