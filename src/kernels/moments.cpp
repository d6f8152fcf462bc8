#include "kernels/moments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "kernels/decode.hpp"
#include "kernels/power_sums.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

/// Few enough to stay in the first-level cache, and to bound the cancellation in one block's sums.
constexpr std::size_t kBlockValues = 4096;

template <class Value>
Moments moments_from(const PowerSums& sums, std::span<const Value> values, double shift,
                     double scale) {
  Moments moments;
  moments.finite_count = sums.finite_count;
  moments.nan_count = sums.nan_count;
  moments.infinity_count = std::ssize(values) - sums.finite_count - sums.nan_count;
  moments.zero_count = sums.zero_count;
  if (sums.finite_count > 0) {
    const Wide sum = sums.sum;
    const Wide count = sums.finite_count;
    moments.min = sums.min;
    moments.max = sums.max;
    const Wide unscale = 1 / scale;  // Exact, as a power of two.
    moments.mean = shift + sum / count * unscale;
    moments.spread =
        std::max(sums.sum_of_squares * count - sum * sum, 0.0L) / count * unscale * unscale;
  }
  return moments;
}

/// Sums are taken around one of the values, so that a large mean costs the spread no digits.
template <class Value>
Moments float_moments(std::span<const Value> values) {
  const double shift = first_finite(values);
  const PowerSums sums = power_sums(values, shift, 1);
  const double magnitude = std::max(std::fabs(sums.min), std::fabs(sums.max));
  if (sums.finite_count == 0 || magnitude == 0 || (magnitude > 1e-120 && magnitude < 1e150)) {
    return moments_from(sums, values, shift, 1);
  }
  // The squares of these float64 values overflow or underflow; a power of two rescales exactly.
  const double scale = std::ldexp(1.0, std::clamp(-std::ilogb(magnitude), -1000, 1000));
  return moments_from(power_sums(values, shift, scale), values, shift, scale);
}

/// Only the distances from the minimum become floats, so the extremes stay exact.
template <class Integer>
Moments wide_integer_moments(std::span<const Integer> values) {
  alignas(64) std::array<double, kBlockValues> buffer;
  const std::span distances(buffer.data(), values.size());
  const IntegerRange range = distances_from_min(values, distances);
  Moments moments = float_moments<double>(distances);
  moments.zero_count = range.zero_count;
  moments.min = range.min;
  moments.max = range.max;
  moments.mean += range.min;
  return moments;
}

template <class Value>
Moments decoded_moments(DType dtype, const std::byte* elements, std::size_t count) {
  alignas(64) std::array<Value, kBlockValues> values;
  decode(dtype, elements, std::span(values.data(), count));
  return float_moments<Value>({values.data(), count});
}

template <class Value>
std::span<const Value> viewed_as(const std::byte* elements, std::size_t count) {
  return {reinterpret_cast<const Value*>(elements), count};
}

Moments block_moments(DType dtype, const std::byte* elements, std::size_t count) {
  const std::size_t width = unpacked_width(dtype);
  if (is_real_float(dtype) && width >= sizeof(float)) {
    return width == sizeof(float) ? float_moments(viewed_as<float>(elements, count))
                                  : float_moments(viewed_as<double>(elements, count));
  }
  if (dtype == DType::BFloat16) {
    // No shift is needed: where 8-bit significands are close enough to cancel, their sums are
    // exact.
    const auto bits = viewed_as<std::uint16_t>(elements, count);
    if (const std::optional<PowerSums> sums = bfloat16_power_sums(bits)) {
      return moments_from(*sums, bits, 0, 1);
    }
  }
  if (is_integer(dtype) && width == sizeof(std::int64_t)) {
    return dtype == DType::Int64 ? wide_integer_moments(viewed_as<std::int64_t>(elements, count))
                                 : wide_integer_moments(viewed_as<std::uint64_t>(elements, count));
  }
  return width <= 2 ? decoded_moments<float>(dtype, elements, count)
                    : decoded_moments<double>(dtype, elements, count);
}

/// Counts how often each of the 256 codes occurs, and then decodes each code once.
Moments one_byte_moments(DType dtype, std::span<const std::uint8_t> codes) {
  // Several tables, so that a run of one code does not wait on one counter.
  constexpr std::size_t kTables = 4;
  // Each has a spare cache line: counters 4 KiB apart would wait on one another too.
  alignas(64) std::array<std::array<std::int64_t, 256 + 8>, kTables> counts{};
  std::size_t i = 0;
  for (; i + kTables <= codes.size(); i += kTables) {
    for (std::size_t table = 0; table < kTables; ++table) {
      ++counts[table][codes[i + table]];
    }
  }
  for (const std::uint8_t code : codes.subspan(i)) {
    ++counts[0][code];
  }

  Moments moments;
  for (std::size_t code = 0; code < 256; ++code) {
    const std::int64_t count =
        counts[0][code] + counts[1][code] + counts[2][code] + counts[3][code];
    if (count > 0) {
      const auto element = static_cast<std::byte>(code);
      Moments same = decoded_moments<float>(dtype, &element, 1);
      for (std::int64_t* tally :
           {&same.finite_count, &same.nan_count, &same.infinity_count, &same.zero_count}) {
        *tally *= count;
      }
      moments.merge(same);
    }
  }
  return moments;
}

}  // namespace

void Moments::merge(const Moments& other) {
  if (finite_count + nan_count + infinity_count == 0) {
    *this = other;
    return;
  }
  nan_count += other.nan_count;
  infinity_count += other.infinity_count;
  zero_count += other.zero_count;
  if (other.finite_count == 0) {
    return;
  }
  const Wide distance = other.mean - mean;
  const Wide share = static_cast<Wide>(other.finite_count) / (finite_count + other.finite_count);
  spread += other.spread + distance * distance * share * finite_count;
  mean += distance * share;
  finite_count += other.finite_count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

Moments moments_of(DType dtype, const std::byte* elements, std::size_t count) {
  const std::size_t width = unpacked_width(dtype);
  // A table lookup for each value is slower than counting.
  if (width == 1 && is_real_float(dtype) && count > 8 * kBlockValues) {
    return one_byte_moments(dtype, viewed_as<std::uint8_t>(elements, count));
  }
  if (count > 0 && count <= kBlockValues) {
    return block_moments(dtype, elements, count);
  }
  Moments moments;
  for (std::size_t done = 0; done < count; done += kBlockValues) {
    moments.merge(
        block_moments(dtype, elements + done * width, std::min(kBlockValues, count - done)));
  }
  return moments;
}

}  // namespace tenspect
