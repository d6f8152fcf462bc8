#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/predictions.hpp"

namespace tenspect {
namespace {

/// The change of the fill is at least this many times any other error, or it is just the peak of
/// some noise on a value that happens to repeat.
constexpr double kFillProminence = 16;

/// A fill, and the values that count as it.
class FillBand {
 public:
  FillBand(double fill, std::span<const double> sample)
      : fill_(fill),
        is_mask_(is_fill_like(fill) && std::abs(fill) >= bulk_bound(sample)),
        // A mask that is added leaves the scores in the fill: up to 156 beside -10,000.
        margin_(is_mask_ && std::isfinite(fill) ? std::abs(fill) / 64 : 0) {}

  [[nodiscard]] bool is_mask() const { return is_mask_; }
  [[nodiscard]] bool holds(double value) const {
    return value == fill_ || std::abs(value - fill_) <= margin_;
  }

  [[nodiscard]] Tensor replaced_in(const Tensor& tensor, double replacement) const {
    return mapped(tensor, [band = *this, replacement](const Box&, std::span<double> values) {
      std::replace_if(
          values.begin(), values.end(), [&](double value) { return band.holds(value); },
          replacement);
    });
  }

 private:
  double fill_;
  bool is_mask_;
  double margin_;
};

/// The largest difference, which unlike the focus may be infinite.
FillChanged likeliest_fill(const Evidence& evidence) {
  const PairSample& sample = evidence.sample();
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    if (std::isinf(sample.actual[i] - sample.expected[i])) {
      return {sample.expected[i], sample.actual[i]};
    }
  }
  return {real_of(evidence.focus().expected), real_of(evidence.focus().actual)};
}

}  // namespace

std::optional<Cause> find_fill_changed(const Evidence& evidence) {
  const FillChanged fill = likeliest_fill(evidence);
  const double most_noise =
      std::abs(fill.actual / kFillProminence - fill.expected / kFillProminence);
  // An ordinary value that became infinite is a new infinity, as from a division by zero.
  if (is_complex_valued(evidence.expected()) || is_complex_valued(evidence.actual()) ||
      evidence.has_huge_integers() || std::isnan(most_noise) ||
      (std::isinf(fill.actual) && !is_fill_like(fill.expected))) {
    return std::nullopt;
  }
  const PairSample& sample = evidence.sample();
  const FillBand before(fill.expected, sample.expected);
  const FillBand after(fill.actual, sample.actual);
  std::size_t filled = 0;
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    const bool is_filled = before.holds(sample.expected[i]);
    if (is_filled ? !after.holds(sample.actual[i])
                  : std::abs(sample.actual[i] - sample.expected[i]) > most_noise) {
      return std::nullopt;
    }
    filled += is_filled ? 1 : 0;
  }
  const std::size_t fewest = before.is_mask() && after.is_mask() ? 1 : 2;
  if (filled < fewest || filled == sample.expected.size()) {
    return std::nullopt;
  }
  // Zeros and ones that became zeros and 255 are better called scaled.
  if (!before.is_mask() && !after.is_mask() && distinct_values(sample.expected).size() == 2) {
    return std::nullopt;
  }
  // As infinities, both masks stay out of the norms.
  const double common = after.is_mask() ? -std::numeric_limits<double>::infinity() : fill.actual;
  const std::optional<DifferenceSums> left = sums_if_passing(
      before.replaced_in(evidence.expected(), common), after.replaced_in(evidence.actual(), common),
      evidence.tolerance(), std::nullopt);
  const PairSample rest =
      sample.where([&](double expected, double) { return !before.holds(expected); });
  return left && left->max_abs <= most_noise &&
                 follows_bulk(rest, rest.expected, evidence.precision())
             ? std::optional<Cause>(fill)
             : std::nullopt;
}

}  // namespace tenspect
