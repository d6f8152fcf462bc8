#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands/inspect/totals.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kCombinedSketchBins = std::tuple_size_v<decltype(FiniteSummary::sketch)>;

struct WeightedSummary {
  const FiniteSummary* summary;
  Wide count;
};

bool is_lower_scalar(const Scalar& left, const Scalar& right) {
  return exact_value(left) < exact_value(right);
}

/// Moves each part's bins to the bins of `whole` that hold their centres, or their extremes.
void combine_sketches(const std::vector<WeightedSummary>& parts, FiniteSummary& whole) {
  constexpr auto kBins = static_cast<Wide>(kCombinedSketchBins);
  const Wide origin = to_double(whole.min);
  const Wide span = to_double(whole.max) - origin;
  std::array<Wide, kCombinedSketchBins> weights{};
  for (const WeightedSummary& part : parts) {
    const auto& sketch = part.summary->sketch;
    const Wide sampled = std::accumulate(sketch.begin(), sketch.end(), Wide{0});
    const Wide min = to_double(part.summary->min);
    const Wide max = to_double(part.summary->max);
    for (std::size_t bin = 0; bin < kCombinedSketchBins; ++bin) {
      const Wide value = std::lerp(min, max, static_cast<Wide>(bin) / (kBins - 1));
      const Wide place = span > 0 ? (value - origin) / span * kBins : 0;
      weights[static_cast<std::size_t>(std::clamp<Wide>(place, 0, kBins - 1))] +=
          sketch[bin] * part.count / sampled;
    }
  }
  const Wide heaviest = *std::max_element(weights.begin(), weights.end());
  for (std::size_t bin = 0; bin < kCombinedSketchBins; ++bin) {
    whole.sketch[bin] = static_cast<std::uint16_t>(std::ceil(weights[bin] / heaviest * 4096));
  }
}

FiniteSummary combine_summaries(const std::vector<WeightedSummary>& parts) {
  FiniteSummary whole = *parts.front().summary;
  Wide count = 0;
  Wide sum = 0;
  for (const WeightedSummary& part : parts) {
    whole.min = std::min(whole.min, part.summary->min, is_lower_scalar);
    whole.max = std::max(whole.max, part.summary->max, is_lower_scalar);
    count += part.count;
    sum += part.count * part.summary->mean;
  }
  const Wide mean = sum / count;
  Wide squares = 0;
  for (const WeightedSummary& part : parts) {
    const Wide within = part.summary->standard_deviation;
    const Wide between = part.summary->mean - mean;
    squares += part.count * (within * within + between * between);
  }
  whole.mean = static_cast<double>(mean);
  whole.standard_deviation = static_cast<double>(std::sqrt(squares / count));
  combine_sketches(parts, whole);
  return whole;
}

}  // namespace

Statistics combined_statistics(TensorList tensors) {
  if (tensors.size() == 1) {
    return tensors.front()->findings->statistics;
  }
  Statistics whole;
  std::vector<WeightedSummary> parts;
  for (const InspectedTensor* inspected : tensors) {
    const Statistics& part = inspected->findings->statistics;
    whole.nan_count += part.nan_count;
    whole.infinity_count += part.infinity_count;
    whole.zero_count += part.zero_count;
    if (part.finite) {
      const std::int64_t count =
          inspected->view_element_count() - part.nan_count - part.infinity_count;
      parts.push_back({&*part.finite, static_cast<Wide>(count)});
    }
  }
  if (!parts.empty()) {
    whole.finite = combine_summaries(parts);
  }
  return whole;
}

}  // namespace tenspect
