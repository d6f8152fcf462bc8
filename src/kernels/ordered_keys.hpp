#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "base/wide.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {

// A value's *key* is a signed integer that sorts as the value does, so that one exact kernel serves
// every dtype in the narrowest lanes. Both zeros have one key, a NaN lies beyond the infinity of
// its sign, and a complex number has the key of its magnitude.

/// Calls `work` with a 0 of the type that the keys of `dtype` have.
template <class Work>
decltype(auto) with_key_type(DType dtype, const Work& work) {
  const std::size_t width = kind_of(dtype) == DTypeKind::Complex ? 8 : unpacked_width(dtype);
  if (width <= 2) {
    return work(std::int16_t{0});
  }
  return width == 4 ? work(std::int32_t{0}) : work(std::int64_t{0});
}

/// So many keys stay in the first-level cache, and their number fits the narrowest key.
inline constexpr std::size_t kKeyChunk = 2048;

/// Of no keys by default.
template <class Key>
struct KeyRange {
  Key low = std::numeric_limits<Key>::max();
  Key high = std::numeric_limits<Key>::min();

  void include(const KeyRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

/// `Key` is the type that `with_key_type` gives for `dtype`.
template <class Key>
struct Keys {
  /// From up to `kKeyChunk` unpacked elements.
  static void of_elements(DType dtype, const std::byte* elements, std::span<Key> out);
  /// Exact. A NaN keeps its sign.
  [[nodiscard]] static Wide value_of(DType dtype, Key key);
  /// The least key whose value is not below `value`, which is at most the largest of `dtype`.
  [[nodiscard]] static Key first_from(DType dtype, Wide value);

  /// Adds to each count how many of up to `kKeyChunk` keys lie below its edge. The edges rise.
  static void count_below(std::span<const Key> keys, std::span<const Key> edges,
                          std::int64_t* counts);
  /// `(key - range.low) >> shift`, or one more than that of `range.high` for a key outside the
  /// range.
  static void to_bins(std::span<const Key> keys, KeyRange<Key> range, int shift,
                      std::uint32_t* bins);

  /// Numbers that sort as the values' magnitudes do. They are 0 for what is not finite, and start
  /// at `least_magnitude` for the rest.
  static void to_magnitudes(DType dtype, std::span<const Key> keys, std::uint64_t* magnitudes);
  [[nodiscard]] static std::uint64_t largest_magnitude(DType dtype, std::span<const Key> keys);
  [[nodiscard]] static std::uint64_t least_magnitude(DType dtype);

  /// Lowers each of `lows` to the key at its place, and raises each of `highs`.
  static void widen(std::span<const Key> keys, Key* lows, Key* highs);
  /// The least of `lows` and the greatest of as many `highs`.
  [[nodiscard]] static KeyRange<Key> range_of(std::span<const Key> lows, const Key* highs);
};

}  // namespace tenspect
