#include "kernels/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ordered_keys.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <type_traits>

#include "kernels/convert_each.hpp"
#include "kernels/decode.hpp"
#include "kernels/ordered_keys.hpp"
#include "layout/small_float.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenspect::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The plain loops here are vectorised by the compiler, once for each target.

/// From sign and magnitude to two's complement.
template <class Key>
HWY_INLINE Key key_of_float_bits(Key bits) {
  return bits < 0 ? static_cast<Key>(std::numeric_limits<Key>::min() - bits) : bits;
}

/// For elements as wide as their keys.
template <class Key>
void keys_of_bits(DTypeKind kind, const std::byte* elements, std::span<Key> out) {
  if (kind == DTypeKind::Signed || kind == DTypeKind::Unsigned) {
    const Key flip = kind == DTypeKind::Signed ? 0 : std::numeric_limits<Key>::min();
    convert_each<Key>(elements, out, [=](Key bits) HWY_ATTR { return bits ^ flip; });
  } else {
    convert_each<Key>(elements, out, [](Key bits) HWY_ATTR { return key_of_float_bits(bits); });
  }
}

/// For elements of one byte, as float32. Each such float is also a bfloat16, whose key it takes.
void keys_of_narrow(DTypeKind kind, const std::byte* floats, std::span<std::int16_t> out) {
  if (kind == DTypeKind::Float) {
    convert_each<std::int32_t>(floats, out, [](std::int32_t bits) HWY_ATTR {
      return key_of_float_bits(static_cast<std::int16_t>(bits >> 16));
    });
  } else {
    convert_each<float>(floats, out, [](float value) HWY_ATTR { return value; });
  }
}

template <class Key>
KeyRange<Key> join_ranges(std::span<const Key> lows, const Key* highs) {
  Key low = std::numeric_limits<Key>::max();
  Key high = std::numeric_limits<Key>::min();
  for (std::size_t i = 0; i < lows.size(); ++i) {
    low = lows[i] < low ? lows[i] : low;
    high = highs[i] > high ? highs[i] : high;
  }
  return {low, high};
}

/// Two operations for each keep the vector units busy between loads.
constexpr std::size_t kEdgesTogether = 4;

template <class Tag>
HWY_INLINE hn::Vec<Tag> plus_one_where(Tag tag, hn::Mask<Tag> mask, hn::Vec<Tag> counts) {
#if HWY_TARGET == HWY_AVX3
  return hn::IfThenElse(mask, hn::Add(counts, hn::Set(tag, 1)), counts);  // One masked addition.
#else
  return hn::Sub(counts, hn::VecFromMask(tag, mask));  // A true lane is -1.
#endif
}

/// `keys` fill whole vectors, and there are up to `kEdgesTogether` edges.
template <class Key>
HWY_INLINE void count_below_few(std::span<const Key> keys, std::span<const Key> edges,
                                std::int64_t* counts) {
  const hn::ScalableTag<Key> tag;
  hn::Vec<decltype(tag)> bars[kEdgesTogether];
  hn::Vec<decltype(tag)> below[kEdgesTogether];
  for (std::size_t edge = 0; edge < kEdgesTogether; ++edge) {
    bars[edge] = hn::Set(tag, edges[std::min(edge, edges.size() - 1)]);
    below[edge] = hn::Zero(tag);
  }
  for (std::size_t i = 0; i < keys.size(); i += hn::Lanes(tag)) {
    const auto vector = hn::LoadU(tag, keys.data() + i);
    for (std::size_t edge = 0; edge < kEdgesTogether; ++edge) {
      below[edge] = plus_one_where(tag, hn::Lt(vector, bars[edge]), below[edge]);
    }
  }
  for (std::size_t edge = 0; edge < kEdgesTogether; ++edge) {
    if (edge < edges.size()) {
      counts[edge] += hn::GetLane(hn::SumOfLanes(tag, below[edge]));
    }
  }
}

/// Compares only with the edges that lie among the keys, which for weights are few of them.
template <class Key>
void count_keys_below(std::span<const Key> keys, std::span<const Key> edges, std::int64_t* counts) {
  const KeyRange<Key> range = join_ranges(keys, keys.data());
  const std::size_t stepped = keys.size() - keys.size() % hn::Lanes(hn::ScalableTag<Key>());
  const auto count_up_to = [&](Key key) HWY_ATTR {
    return static_cast<std::size_t>(std::ranges::upper_bound(edges, key) - edges.begin());
  };
  const std::size_t begin = count_up_to(range.low);
  const std::size_t end = count_up_to(range.high);
  for (std::size_t edge = begin; edge < end; edge += kEdgesTogether) {
    count_below_few(keys.first(stepped), edges.subspan(edge, std::min(kEdgesTogether, end - edge)),
                    counts + edge);
  }
  for (const Key key : keys.subspan(stepped)) {
    for (std::size_t edge = begin; edge < end; ++edge) {
      counts[edge] += key < edges[edge] ? 1 : 0;
    }
  }
  for (std::size_t edge = end; edge < edges.size(); ++edge) {
    counts[edge] += std::ssize(keys);
  }
}

template <class Key>
void bins_of_keys(std::span<const Key> keys, KeyRange<Key> range, int shift,
                  std::uint32_t* HWY_RESTRICT bins) {
  using Distance = std::conditional_t<sizeof(Key) == 8, std::uint64_t, std::uint32_t>;
  const auto low = static_cast<Distance>(range.low);
  const Distance span = static_cast<Distance>(range.high) - low;
  const Distance outside = (span >> shift) + 1;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Distance distance = static_cast<Distance>(keys[i]) - low;
    bins[i] = static_cast<std::uint32_t>(distance > span ? outside : distance >> shift);
  }
}

/// `Keys::to_magnitudes` for one key, with masks in place of branches on the dtype.
template <class Key>
class MagnitudeOf {
 public:
  using Magnitude = std::make_unsigned_t<Key>;

  explicit MagnitudeOf(DType dtype) : least_(static_cast<Key>(Keys<Key>::least_magnitude(dtype))) {
    if (least_ != 0) {
      constexpr int kFractionBits = sizeof(Key) == 8 ? 52 : sizeof(Key) == 4 ? 23 : 7;
      const int bits = dtype == DType::Float16 ? 10 : kFractionBits;
      largest_finite_ = static_cast<Key>(largest_finite_ - (Key{1} << bits));
    } else if (kind_of(dtype) == DTypeKind::Unsigned && unpacked_width(dtype) > 1) {
      flip_ = std::numeric_limits<Key>::min();
      negates_ = 0;
    }
  }

  HWY_INLINE Magnitude operator()(Key key) const {
    const auto sign = static_cast<Magnitude>(key >> (8 * sizeof(Key) - 1) & negates_);
    const auto magnitude =
        static_cast<Magnitude>((static_cast<Magnitude>(key ^ flip_) ^ sign) - sign);
    const auto finite =
        static_cast<Magnitude>(static_cast<Key>(magnitude) > largest_finite_ ? 0 : -1);
    return static_cast<Magnitude>((magnitude + static_cast<Magnitude>(least_)) & finite);
  }

 private:
  Key least_;
  Key largest_finite_ = std::numeric_limits<Key>::max();
  Key flip_ = 0;
  Key negates_ = -1;
};

template <class Key>
void magnitudes_of_keys(DType dtype, std::span<const Key> keys, std::uint64_t* HWY_RESTRICT out) {
  const MagnitudeOf<Key> magnitude_of(dtype);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    out[i] = magnitude_of(keys[i]);
  }
}

template <class Key>
std::uint64_t largest_magnitude_of_keys(DType dtype, std::span<const Key> keys) {
  const MagnitudeOf<Key> magnitude_of(dtype);
  std::make_unsigned_t<Key> largest = 0;
  for (const Key key : keys) {
    const auto magnitude = magnitude_of(key);
    largest = magnitude > largest ? magnitude : largest;
  }
  return largest;
}

template <class Key>
void widen_ranges(std::span<const Key> keys, Key* HWY_RESTRICT lows, Key* HWY_RESTRICT highs) {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Key key = keys[i];
    lows[i] = key < lows[i] ? key : lows[i];
    highs[i] = key > highs[i] ? key : highs[i];
  }
}

}  // namespace
}  // namespace tenspect::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenspect {
namespace {

bool has_float_keys(DType dtype) { return !is_integer(dtype) && dtype != DType::Bool; }

}  // namespace

template <class Key>
void Keys<Key>::of_elements(DType dtype, const std::byte* elements, std::span<Key> out) {
  const DTypeKind kind = kind_of(dtype);
  if constexpr (sizeof(Key) == 2) {
    if (unpacked_width(dtype) == 1) {
      alignas(64) std::array<float, kKeyChunk> values;
      decode(dtype, elements, std::span(values.data(), out.size()));
      TENSPECT_DISPATCH(keys_of_narrow)(kind, std::as_bytes(std::span(values)).data(), out);
      return;
    }
  } else if constexpr (sizeof(Key) == 8) {
    if (kind == DTypeKind::Complex) {
      alignas(64) std::array<double, kKeyChunk> magnitudes;
      decode(dtype, elements, std::span(magnitudes.data(), out.size()));
      of_elements(DType::Float64, std::as_bytes(std::span(magnitudes)).data(), out);
      return;
    }
  }
  TENSPECT_DISPATCH(keys_of_bits<Key>)(kind, elements, out);
}

template <class Key>
Wide Keys<Key>::value_of(DType dtype, Key key) {
  if (!has_float_keys(dtype)) {
    const bool is_flipped = kind_of(dtype) == DTypeKind::Unsigned && unpacked_width(dtype) > 1;
    return static_cast<Wide>(key) - (is_flipped ? std::numeric_limits<Key>::min() : 0);
  }
  const auto bits = static_cast<Key>(key < 0 ? -key : key);
  double magnitude = 0;
  if constexpr (sizeof(Key) == 8) {
    magnitude = std::bit_cast<double>(bits);
  } else if constexpr (sizeof(Key) == 4) {
    magnitude = std::bit_cast<float>(bits);
  } else {
    magnitude = dtype == DType::Float16 ? decode_small_float(dtype, bits)
                                        : std::bit_cast<float>(std::int32_t{bits} << 16);
  }
  return std::copysign(magnitude, key < 0 ? -1.0 : 1.0);
}

template <class Key>
Key Keys<Key>::first_from(DType dtype, Wide value) {
  Key high = std::numeric_limits<Key>::max();
  Key low = has_float_keys(dtype) ? static_cast<Key>(-high) : std::numeric_limits<Key>::min();
  while (low < high) {
    const Key middle = std::midpoint(low, high);
    const Wide found = value_of(dtype, middle);
    if (std::isnan(found) ? middle < 0 : found < value) {
      low = static_cast<Key>(middle + 1);
    } else {
      high = middle;
    }
  }
  return low;
}

template <class Key>
void Keys<Key>::count_below(std::span<const Key> keys, std::span<const Key> edges,
                            std::int64_t* counts) {
  TENSPECT_DISPATCH(count_keys_below<Key>)(keys, edges, counts);
}

template <class Key>
void Keys<Key>::to_bins(std::span<const Key> keys, KeyRange<Key> range, int shift,
                        std::uint32_t* bins) {
  TENSPECT_DISPATCH(bins_of_keys<Key>)(keys, range, shift, bins);
}

template <class Key>
void Keys<Key>::to_magnitudes(DType dtype, std::span<const Key> keys, std::uint64_t* magnitudes) {
  TENSPECT_DISPATCH(magnitudes_of_keys<Key>)(dtype, keys, magnitudes);
}

template <class Key>
std::uint64_t Keys<Key>::largest_magnitude(DType dtype, std::span<const Key> keys) {
  return TENSPECT_DISPATCH(largest_magnitude_of_keys<Key>)(dtype, keys);
}

template <class Key>
std::uint64_t Keys<Key>::least_magnitude(DType dtype) {
  return has_float_keys(dtype) ? 1 : 0;
}

template <class Key>
void Keys<Key>::widen(std::span<const Key> keys, Key* lows, Key* highs) {
  TENSPECT_DISPATCH(widen_ranges<Key>)(keys, lows, highs);
}

template <class Key>
KeyRange<Key> Keys<Key>::range_of(std::span<const Key> lows, const Key* highs) {
  return TENSPECT_DISPATCH(join_ranges<Key>)(lows, highs);
}

template struct Keys<std::int16_t>;
template struct Keys<std::int32_t>;
template struct Keys<std::int64_t>;

}  // namespace tenspect
#endif
