#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/scalar_text.hpp"
#include "ops/inspect/totals.hpp"

namespace tenspect {
namespace {

/// Squares of float64 values neither overflow nor vanish in it.
using WideReal = long double;
constexpr std::size_t kCombinedSketchBins = std::tuple_size_v<decltype(FiniteSummary::sketch)>;

struct WeightedSummary {
  const FiniteSummary* summary;
  WideReal count;
};

/// For scalars of one alternative, which is not `Complex`.
bool is_lower_scalar(const Scalar& left, const Scalar& right) {
  if (const auto* integer = std::get_if<std::int64_t>(&left)) {
    return *integer < std::get<std::int64_t>(right);
  }
  if (const auto* integer = std::get_if<std::uint64_t>(&left)) {
    return *integer < std::get<std::uint64_t>(right);
  }
  return to_double(left) < to_double(right);
}

/// Moves each part's bins to the bins of `whole` that hold their centres, or their extremes.
void combine_sketches(const std::vector<WeightedSummary>& parts, FiniteSummary& whole) {
  constexpr auto kBins = static_cast<WideReal>(kCombinedSketchBins);
  const WideReal origin = to_double(whole.min);
  const WideReal span = to_double(whole.max) - origin;
  std::array<WideReal, kCombinedSketchBins> weights{};
  for (const WeightedSummary& part : parts) {
    const auto& sketch = part.summary->sketch;
    const WideReal sampled = std::accumulate(sketch.begin(), sketch.end(), WideReal{0});
    const WideReal min = to_double(part.summary->min);
    const WideReal max = to_double(part.summary->max);
    for (std::size_t bin = 0; bin < kCombinedSketchBins; ++bin) {
      const WideReal value = std::lerp(min, max, static_cast<WideReal>(bin) / (kBins - 1));
      const WideReal place = span > 0 ? (value - origin) / span * kBins : 0;
      weights[static_cast<std::size_t>(std::clamp<WideReal>(place, 0, kBins - 1))] +=
          sketch[bin] * part.count / sampled;
    }
  }
  const WideReal heaviest = *std::max_element(weights.begin(), weights.end());
  for (std::size_t bin = 0; bin < kCombinedSketchBins; ++bin) {
    whole.sketch[bin] = static_cast<std::uint16_t>(std::ceil(weights[bin] / heaviest * 4096));
  }
}

FiniteSummary combine_summaries(const std::vector<WeightedSummary>& parts) {
  FiniteSummary whole = *parts.front().summary;
  WideReal count = 0;
  WideReal sum = 0;
  for (const WeightedSummary& part : parts) {
    whole.min = std::min(whole.min, part.summary->min, is_lower_scalar);
    whole.max = std::max(whole.max, part.summary->max, is_lower_scalar);
    count += part.count;
    sum += part.count * part.summary->mean;
  }
  const WideReal mean = sum / count;
  WideReal squares = 0;
  for (const WeightedSummary& part : parts) {
    const WideReal within = part.summary->standard_deviation;
    const WideReal between = part.summary->mean - mean;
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
      parts.push_back({&*part.finite, static_cast<WideReal>(count)});
    }
  }
  if (!parts.empty()) {
    whole.finite = combine_summaries(parts);
  }
  return whole;
}

}  // namespace tenspect
