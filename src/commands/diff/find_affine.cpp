#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/predictions.hpp"

namespace tenspect {
namespace {

/// A line must leave at most this share of the root mean square error.
constexpr Wide kMostErrorLeft = 0.5L;

/// Whether the least-squares line does so, than which no other leaves less. Noise and unrelated
/// values fail here, in two short loops, and are spared the search for round numbers.
bool some_line_fits(const PairSample& sample) {
  // The line is fitted to the errors, since tiny ones would be lost beside the values.
  const Wide mean = mean_of(sample.expected);
  Wide errors = 0, squared_errors = 0, products = 0, leverage = 0;
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    const Wide error = Wide{sample.actual[i]} - sample.expected[i];
    const Wide offset = sample.expected[i] - mean;
    errors += error;
    squared_errors += error * error;
    products += error * offset;
    leverage += offset * offset;
  }
  const Wide by_shift =
      errors * errors / static_cast<Wide>(std::max<std::size_t>(sample.expected.size(), 1));
  const Wide by_scale = leverage > 0 ? products * products / leverage : 0;
  // A tenth is left for the rounding of these sums.
  return squared_errors - by_shift - by_scale <=
         1.1L * kMostErrorLeft * kMostErrorLeft * squared_errors;
}

/// Fits lines to the bulk of the sample, and tries them on the whole tensors.
class AffineSearch {
 public:
  AffineSearch(const Evidence& evidence, PairSample bulk)
      : evidence_(&evidence),
        precision_(evidence.precision()),
        bulk_(std::move(bulk)),
        actual_rms_(rms_miss({0, 0})) {}

  [[nodiscard]] std::optional<Cause> find() const {
    for (const LineFit& fit : fits_by_merit()) {
      if (!is_significant(fit)) {
        continue;
      }
      for (const Affine& line : fit.candidates) {
        if (holds(line)) {
          return line;
        }
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Wide rms_miss(const Affine& line) const {
    return std::sqrt(squared_misses(bulk_, line) /
                     static_cast<Wide>(std::max<std::size_t>(bulk_.actual.size(), 1)));
  }

  /// Inverse variances, taking each value's error to be proportional to what it is allowed.
  [[nodiscard]] std::vector<double> weights() const {
    const Tolerance& tolerance = evidence_->tolerance();
    std::vector<double> result(bulk_.actual.size(), 1);
    if (!tolerance.max_rel_rmse && actual_rms_ > 0) {
      const auto allowance = [&](Wide size) {
        return tolerance.atol + tolerance.rtol * size + precision_.at(size);
      };
      // The floor caps a weight at 10,000, or one value near zero would set the line.
      const Wide floor = actual_rms_ / 100;
      std::transform(bulk_.actual.begin(), bulk_.actual.end(), result.begin(), [&](double value) {
        const Wide ratio = allowance(actual_rms_) / allowance(std::abs(value) + floor);
        return static_cast<double>(ratio * ratio);
      });
    }
    return result;
  }

  /// A line with one number comes before that with two, unless it plainly fits worse: a loose
  /// tolerance would otherwise pass a scale that is bent to make up for a missing shift.
  [[nodiscard]] std::vector<LineFit> fits_by_merit() const {
    const std::vector<double> by_value = weights();
    std::vector<LineFit> fits;
    for (const LineForm form : {LineForm::Shift, LineForm::Scale, LineForm::ScaleAndShift}) {
      if (form != LineForm::Scale && is_complex_valued(evidence_->expected())) {
        continue;
      }
      if (std::optional<LineFit> fit = fit_line(bulk_, by_value, form, precision_)) {
        fits.push_back(std::move(*fit));
      }
    }
    if (fits.size() > 1 && fits.back().form == LineForm::ScaleAndShift) {
      // An F test for the second number, at ten standard errors.
      constexpr Wide kCriticalF = 100;
      const Wide most_misses = fits.back().weighted_misses * (1 + kCriticalF / fits.back().freedom);
      std::stable_partition(fits.begin(), fits.end(), [&](const LineFit& fit) {
        return fit.weighted_misses <= most_misses ||
               rms_miss(fit.best) <= precision_.at(actual_rms_);
      });
    }
    return fits;
  }

  [[nodiscard]] bool is_significant(const LineFit& fit) const {
    // A fit to noise leaves a share s of its rms with a probability near s^freedom.
    constexpr Wide kChance = 1e-4L;
    const Wide residual = rms_miss(fit.best);
    if (residual >
        std::min(kMostErrorLeft, std::pow(kChance, 1 / fit.freedom)) * rms_miss({1, 0})) {
      return false;
    }
    const std::size_t distinct = distinct_values(bulk_.expected).size();
    if (distinct <= 2) {
      // Some line passes through any two levels, so noise about them is no evidence for it.
      return distinct == 1 || residual <= precision_.at(actual_rms_);
    }
    // The line must explain most of ACTUAL's variance, unless rounding has erased that. A fit with
    // slope 0 matches any near-constant tensor, so one with two numbers gets no such allowance.
    const Wide spread = spread_of(bulk_.actual);
    const bool has_allowance = fit.form != LineForm::ScaleAndShift || spread == 0;
    const Wide rounding =
        has_allowance ? precision_.relative() * std::abs(mean_of(bulk_.actual)) : 0;
    return residual <= std::max(spread, rounding) / 2;
  }

  /// The tolerance, widened by the rounding of the product and of the sum.
  [[nodiscard]] Tolerance tolerance_for(const Affine& line) const {
    // Where the terms cancel, the sum keeps their rounding errors. The shift also has the error of
    // its fit: about 1 / sqrt(4096) of a typical value's rounding.
    const Wide terms = line.shift == 0 ? 0 : std::abs(line.shift) + actual_rms_ / 64;
    const double absolute =
        precision_.absolute(line.scale) + static_cast<double>(precision_.relative() * terms);
    return widened_by(evidence_->tolerance(), {precision_.relative(), absolute},
                      evidence_->rms(evidence_->sums().squared_actual));
  }

  [[nodiscard]] bool holds(const Affine& line) const {
    // A complex tensor has no shift, and both of its parts take the scale.
    const Tensor predicted =
        mapped(evidence_->expected(), [line](const Box&, std::span<double> values) {
          for (double& value : values) {
            value = line.scale * value + line.shift;
          }
        });
    return evidence_->residual(predicted, tolerance_for(line)).has_value();
  }

  const Evidence* evidence_;
  PairPrecision precision_;
  PairSample bulk_;
  Wide actual_rms_;
};

}  // namespace

std::optional<Cause> find_affine(const Evidence& evidence) {
  if (is_complex_valued(evidence.expected()) != is_complex_valued(evidence.actual()) ||
      !evidence.could_be_scaled() || evidence.sums().lost_non_finite > 0 ||
      evidence.sums().mismatches == 1) {
    return std::nullopt;
  }
  PairSample bulk = bulk_of(evidence.finite_sample());
  return some_line_fits(bulk) ? AffineSearch(evidence, std::move(bulk)).find() : std::nullopt;
}

}  // namespace tenspect
