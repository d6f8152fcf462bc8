#include "commands/inspect/histogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "commands/repeats.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kHistogramChunk = 2048;

/// One more than the bins: the last counts the values that are not finite.
using BinCounts = std::array<std::int64_t, kHistogramBins + 1>;

template <class Number, class BinOf>
void count_into_bins(const Tensor& tensor, const BinOf& bin_of, Histogram& histogram) {
  const Tensor ordered = in_storage_order(tensor.with_layout(without_broadcast(tensor.layout())));
  const std::int64_t copies = tensor.element_count() / ordered.element_count();
  const Pass pass = plan_pass(ordered);
  const std::size_t width = unpacked_width(ordered.dtype());
  const auto count_box = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const auto size = static_cast<std::size_t>(box.element_count());
    const Scratch elements(size * width);
    read_box(ordered, box, elements.data());
    const Scratch decoded(kHistogramChunk * sizeof(Number));
    BinCounts counts{};
    for (std::size_t first = 0; first < size; first += kHistogramChunk) {
      const auto chunk = decoded.as<Number>().first(std::min(kHistogramChunk, size - first));
      decode(ordered.dtype(), elements.data() + first * width, chunk);
      for (const Number value : chunk) {
        ++counts[bin_of(value)];
      }
    }
    finish_work(packed_bytes(ordered.dtype(), box.element_count()));
    return counts;
  };
  const auto add = [&](const BinCounts& counts) {
    for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
      histogram[bin].count += counts[bin] * copies;
    }
  };
  map_then_fold(pass.tiling.size(), count_box, add, pass.max_workers);
}

/// Works on distances from the minimum, which fit 64 unsigned bits whatever the dtype.
template <class Integer>
Histogram integer_histogram(const Tensor& tensor, Integer min, Integer max) {
  const auto origin = static_cast<std::uint64_t>(min);
  const std::uint64_t span = static_cast<std::uint64_t>(max) - origin;
  const std::uint64_t bin_width = span / kHistogramBins + 1;
  Histogram histogram;
  for (std::uint64_t bin = 0; bin <= span / bin_width; ++bin) {
    const std::uint64_t low = bin * bin_width;
    const std::uint64_t high = low + std::min(bin_width - 1, span - low);
    histogram.push_back({static_cast<Integer>(origin + low), static_cast<Integer>(origin + high)});
  }
  const auto bin_of = [&](std::int64_t value) {
    // A file that is rewritten between two passes may hold values past the maximum.
    return std::min(static_cast<std::uint64_t>(value) - origin, span) / bin_width;
  };
  count_into_bins<std::int64_t>(tensor, bin_of, histogram);
  return histogram;
}

Histogram float_histogram(const Tensor& tensor, double min, double max) {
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
  const std::size_t last = lows.size() - 1;
  const double bins_per_unit = static_cast<double>(lows.size()) / (max - min);
  const auto bin_of = [&](double value) -> std::size_t {
    if (!std::isfinite(value)) {
      return kHistogramBins;
    }
    // The product only guesses, since it can round or overflow; the edges decide.
    const double guess = (value - min) * bins_per_unit;
    std::size_t bin =
        guess >= 0 && guess < static_cast<double>(last) ? static_cast<std::size_t>(guess) : last;
    while (bin > 0 && value < lows[bin]) {
      --bin;
    }
    while (bin < last && value >= lows[bin + 1]) {
      ++bin;
    }
    return bin;
  };
  count_into_bins<double>(tensor, bin_of, histogram);
  return histogram;
}

}  // namespace

Histogram histogram_of(const Tensor& tensor, const FiniteSummary& summary) {
  if (const auto* min = std::get_if<std::int64_t>(&summary.min)) {
    return integer_histogram(tensor, *min, std::get<std::int64_t>(summary.max));
  }
  if (const auto* min = std::get_if<std::uint64_t>(&summary.min)) {
    return integer_histogram(tensor, *min, std::get<std::uint64_t>(summary.max));
  }
  return float_histogram(tensor, to_double(summary.min), to_double(summary.max));
}

}  // namespace tenspect
