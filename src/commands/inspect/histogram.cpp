#include "commands/inspect/histogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <type_traits>

#include "kernels/even_bins.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/passes/value_walk.hpp"

namespace tenspect {
namespace {

/// For `kKeyChunk` elements, in half the time of comparing keys. False if it counts none of them.
template <class Key>
bool count_quickly(DType dtype, const std::byte* elements, const Histogram& histogram,
                   std::span<std::int64_t> counts) {
  static_assert(kKeyChunk == kEvenBinsBlock);
  using Float = std::conditional_t<sizeof(Key) == sizeof(double), double, float>;
  return sizeof(Key) == sizeof(Float) && is_real_float(dtype) &&
         histogram.size() == counts.size() &&
         count_in_even_bins(reinterpret_cast<const Float*>(elements),
                            static_cast<Float>(to_double(histogram.front().low)),
                            static_cast<Float>(to_double(histogram.back().high)), counts);
}

template <class Key>
void count_into_bins(const Tensor& tensor, Histogram& histogram) {
  const auto key_from = [&](const Scalar& value) {
    return Keys<Key>::first_from(tensor.dtype(), exact_value(value));
  };
  std::vector<Key> edges(histogram.size());
  std::ranges::transform(histogram, edges.begin(), key_from, &HistogramBin::low);
  // All integers are in some bin, and the largest may have no key after it.
  const bool is_of_floats = std::holds_alternative<double>(histogram.back().high);
  if (is_of_floats) {
    edges.push_back(static_cast<Key>(key_from(histogram.back().high) + 1));
  }
  const ValueWalk walk(tensor, ValueWalk::Axes::Any);
  std::mutex mutex;
  walk.visit_all([&](const Box& box, const std::byte* elements) {
    std::array<std::int64_t, kHistogramBins> counts{};
    // Of the other chunks: the keys below each bin, and up to the end of the last.
    std::array<std::int64_t, kHistogramBins + 1> below{};
    alignas(64) std::array<Key, kKeyChunk> buffer;
    const auto size = static_cast<std::size_t>(box.element_count());
    for (std::size_t done = 0; done < size; done += kKeyChunk) {
      const std::byte* const chunk = elements + done * unpacked_width(tensor.dtype());
      const std::span keys(buffer.data(), std::min(kKeyChunk, size - done));
      if (keys.size() < kKeyChunk ||
          !count_quickly<Key>(tensor.dtype(), chunk, histogram, counts)) {
        Keys<Key>::of_elements(tensor.dtype(), chunk, keys);
        Keys<Key>::count_below(keys, edges, below.data());
        below[histogram.size()] += is_of_floats ? 0 : std::ssize(keys);
      }
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
      histogram[bin].count += (counts[bin] + below[bin + 1] - below[bin]) * walk.copies();
    }
  });
}

/// Works on distances from the minimum, which fit 64 unsigned bits whatever the dtype.
template <class Integer>
Histogram integer_bins(Integer min, Integer max) {
  const auto origin = static_cast<std::uint64_t>(min);
  const std::uint64_t span = static_cast<std::uint64_t>(max) - origin;
  const std::uint64_t bin_width = span / kHistogramBins + 1;
  Histogram histogram;
  for (std::uint64_t bin = 0; bin <= span / bin_width; ++bin) {
    const std::uint64_t low = bin * bin_width;
    const std::uint64_t high = low + std::min(bin_width - 1, span - low);
    histogram.push_back({static_cast<Integer>(origin + low), static_cast<Integer>(origin + high)});
  }
  return histogram;
}

Histogram float_bins(double min, double max) {
  std::vector<double> lows{min};
  for (std::int64_t bin = 1; bin < kHistogramBins; ++bin) {
    const double low = std::lerp(min, max, static_cast<double>(bin) / kHistogramBins);
    if (low > lows.back()) {
      lows.push_back(low);
    }
  }
  Histogram histogram;
  for (std::size_t bin = 0; bin < lows.size(); ++bin) {
    histogram.push_back({lows[bin], bin + 1 < lows.size() ? lows[bin + 1] : max});
  }
  return histogram;
}

Histogram empty_bins(const FiniteSummary& summary) {
  if (const auto* min = std::get_if<std::int64_t>(&summary.min)) {
    return integer_bins(*min, std::get<std::int64_t>(summary.max));
  }
  if (const auto* min = std::get_if<std::uint64_t>(&summary.min)) {
    return integer_bins(*min, std::get<std::uint64_t>(summary.max));
  }
  return float_bins(to_double(summary.min), to_double(summary.max));
}

}  // namespace

Histogram histogram_of(const Tensor& tensor, const FiniteSummary& summary) {
  Histogram histogram = empty_bins(summary);
  with_key_type(tensor.dtype(), [&]<class Key>(Key) { count_into_bins<Key>(tensor, histogram); });
  return histogram;
}

}  // namespace tenspect
