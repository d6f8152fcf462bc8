#include <algorithm>
#include <cmath>
#include <limits>

#include "commands/diff/finders.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/predictions.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

/// The error that rounding may leave in a value `x`: `relative * |x| + absolute`.
struct RoundingError {
  double relative = std::numeric_limits<double>::epsilon();
  double absolute = 0;
};

/// Counts, pixels and halves fit a narrow float without having been rounded to it.
bool seems_exact(std::span<const double> sample) {
  return std::all_of(sample.begin(), sample.end(),
                     [](double value) { return std::trunc(4 * value) == 4 * value; });
}

/// A model in half precision is often dumped as float32.
DType last_rounded_to(const Tensor& tensor, std::span<const double> sample) {
  constexpr std::size_t kFewestTellingValues = 16;
  const DType dtype = part_dtype(tensor.dtype());
  if ((dtype != DType::Float32 && dtype != DType::Float64) ||
      sample.size() < kFewestTellingValues || seems_exact(sample)) {
    return dtype;
  }
  for (const DType half : {DType::BFloat16, DType::Float16}) {
    if (std::all_of(sample.begin(), sample.end(), [&](double value) {
          const std::optional<std::uint16_t> bits = encode_small_float(half, value);
          return bits && decode_small_float(half, *bits) == value;
        })) {
      return half;
    }
  }
  return dtype;
}

RoundingError rounding_error_of(const Tensor& tensor, DType dtype, std::span<const double> sample) {
  if (is_small_float(dtype)) {
    const auto above_one = static_cast<std::uint16_t>(encode_small_float(dtype, 1).value_or(0) + 1);
    return {decode_small_float(dtype, above_one) - 1.0, decode_small_float(dtype, 1)};
  }
  // Float64 dumps, and numbers written as text, often come from float32 arithmetic.
  const auto is_float = [](double value) { return static_cast<float>(value) == value; };
  const bool holds_floats = dtype == DType::Float64 && !seems_exact(sample) &&
                            (tensor.provenance().dtype_basis == DTypeBasis::Inferred ||
                             std::all_of(sample.begin(), sample.end(), is_float));
  if (holds_floats || value_type_of(dtype) == ValueType::Float32) {
    return {2 * std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::denorm_min()};
  }
  return {4 * std::numeric_limits<double>::epsilon(), 0};
}

RoundingError rounding_error_of(const Evidence& evidence) {
  const PairSample& sample = evidence.sample();
  RoundingError error = rounding_error_of(
      evidence.actual(), last_rounded_to(evidence.actual(), sample.actual), sample.actual);
  if (!seems_exact(sample.expected)) {
    error.relative = std::max(
        error.relative, rounding_error_of(evidence.expected(),
                                          part_dtype(evidence.expected().dtype()), sample.expected)
                            .relative);
  }
  if (is_real_float(evidence.expected().dtype()) && is_integer(evidence.actual().dtype())) {
    // Half a step, and some room for the error of the fit.
    error.absolute = 0.6;
  }
  return error;
}

/// Under `rtol`, and to rounding, a line must come closest to the smallest values, so they weigh
/// the most.
std::vector<double> fit_weights(const Evidence& evidence, RoundingError rounding) {
  const Tolerance& tolerance = evidence.tolerance();
  const std::vector<double>& actual = evidence.sample().actual;
  const Wide rms = evidence.rms(evidence.sums().squared_actual);
  std::vector<double> weights(actual.size(), 1);
  if (!tolerance.max_rel_rmse && rms > 0) {
    const auto allowance = [&](Wide size) {
      return tolerance.atol + rounding.absolute + (tolerance.rtol + rounding.relative) * size;
    };
    std::transform(actual.begin(), actual.end(), weights.begin(), [&](double value) {
      const Wide ratio = allowance(rms) / allowance(std::abs(value) + rms / 100);
      return static_cast<double>(ratio * ratio);
    });
  }
  return weights;
}

bool is_complex_valued(const Tensor& tensor) {
  return kind_of(tensor.dtype()) == DTypeKind::Complex;
}

/// Only a real `line.scale` applies to a complex tensor.
Tensor transformed(const Tensor& source, Affine line) {
  const DType part = part_dtype(source.dtype());
  const std::size_t parts = is_complex_valued(source) ? 2 : 1;
  return mapped(source, parts == 2 ? DType::Complex128 : DType::Float64,
                [part, parts, line](const std::byte* in, std::size_t count, std::byte* out) {
                  const std::span values(reinterpret_cast<double*>(out), parts * count);
                  decode(part, in, values);
                  for (double& value : values) {
                    value = line.scale * value + line.shift;
                  }
                });
}

/// Fits lines to the sample, and tries them on the whole tensors.
class AffineSearch {
 public:
  explicit AffineSearch(const Evidence& evidence)
      : evidence_(&evidence),
        sample_(&evidence.sample()),
        rounding_(rounding_error_of(evidence)),
        count_(static_cast<Wide>(sample_->expected.size())) {}

  [[nodiscard]] std::optional<Cause> find() const {
    // A difference that rounding alone could make says nothing about a scale or a shift.
    const DifferenceSums& sums = evidence_->sums();
    if (evidence_->rms(sums.squared_error) <=
        2 * rounding_at(evidence_->rms(sums.squared_expected))) {
      return std::nullopt;
    }
    for (const LineFit& fit : fits_by_merit()) {
      if (!is_significant(fit)) {
        continue;
      }
      for (const Affine line : {fit.roundest, fit.best}) {
        if (holds(line)) {
          return line;
        }
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Wide rounding_at(Wide size) const {
    return rounding_.relative * size + rounding_.absolute;
  }

  [[nodiscard]] Wide squared_error(Affine line) const { return squared_misses(*sample_, line); }

  /// A line with one number comes before that with two, unless it plainly fits worse: a loose
  /// tolerance would otherwise pass a scale that is bent to make up for a missing shift.
  [[nodiscard]] std::vector<LineFit> fits_by_merit() const {
    const std::vector<double> weights = fit_weights(*evidence_, rounding_);
    std::vector<LineFit> fits;
    for (const LineForm form : {LineForm::Shift, LineForm::Scale, LineForm::ScaleAndShift}) {
      if (form != LineForm::Scale && is_complex_valued(evidence_->expected())) {
        continue;
      }
      // Rounding errors do not average out as noise does.
      if (const std::optional<LineFit> fit =
              fit_line(*sample_, weights, form, rounding_.relative / 8)) {
        fits.push_back(*fit);
      }
    }
    if (fits.size() > 1 && fits.back().form == LineForm::ScaleAndShift) {
      constexpr Wide kPlainGain = 100;
      const LineFit full = fits.back();
      const Wide rounding = rounding_at(std::sqrt(squared_error({0, 0}) / count_));
      std::stable_partition(fits.begin(), fits.end(), [&](const LineFit& fit) {
        return fit.weighted_misses <= full.weighted_misses * (1 + kPlainGain / full.freedom) ||
               std::sqrt(squared_error(fit.best) / count_) <= rounding;
      });
    }
    return fits;
  }

  /// A line must fit better than chance would let it, and follow ACTUAL's ups and downs.
  [[nodiscard]] bool is_significant(const LineFit& fit) const {
    const Wide squared_residual = squared_error(fit.best);
    const Wide greatest_share = std::min(0.25L, std::pow(1e-8L, 1 / fit.freedom));
    if (squared_residual > greatest_share * squared_error({1, 0})) {
      return false;
    }
    // Rounding may hide the ups and downs. But a line with two numbers, which can lie flat, would
    // then fit any values that are close together.
    const Wide spread = spread_of(sample_->actual);
    const bool may_hide = fit.form != LineForm::ScaleAndShift || spread == 0;
    const Wide rounding = may_hide ? rounding_.relative * std::abs(mean_of(sample_->actual)) : 0;
    return spread_of(sample_->expected) == 0 ||
           std::sqrt(squared_residual / count_) <= std::max(spread, rounding) / 2;
  }

  /// The tolerance, widened by the rounding of the product and of the sum.
  [[nodiscard]] Tolerance tolerance_for(Affine line) const {
    const Wide actual_rms = evidence_->rms(evidence_->sums().squared_actual);
    // A fitted shift is only as exact as the values that it came from.
    const Wide near_zero = line.shift == 0 ? 0 : std::abs(line.shift) + actual_rms / 64;
    const Wide absolute = rounding_.absolute + rounding_.relative * near_zero;
    Tolerance widened = evidence_->tolerance();
    widened.rtol += rounding_.relative;
    widened.atol += static_cast<double>(absolute);
    if (widened.max_rel_rmse && actual_rms > 0) {
      *widened.max_rel_rmse += rounding_.relative + static_cast<double>(absolute / actual_rms);
    }
    return widened;
  }

  [[nodiscard]] bool holds_on_sample(Affine line, const Tolerance& tolerance) const {
    if (tolerance.max_rel_rmse) {
      const Wide rms = std::max(evidence_->rms(evidence_->sums().squared_actual),
                                std::sqrt(squared_error({0, 0}) / count_));
      return std::sqrt(squared_error(line) / count_) <= 2 * *tolerance.max_rel_rmse * rms;
    }
    // The blend of a complex number's parts may be small where its error is not.
    return is_complex_valued(evidence_->expected()) ||
           std::equal(sample_->expected.begin(), sample_->expected.end(), sample_->actual.begin(),
                      [&](double expected, double actual) {
                        const double predicted = line.scale * expected + line.shift;
                        return std::abs(actual - predicted) <=
                               tolerance.atol + tolerance.rtol * std::abs(predicted);
                      });
  }

  [[nodiscard]] bool holds(Affine line) const {
    const Tolerance tolerance = tolerance_for(line);
    return holds_on_sample(line, tolerance) &&
           evidence_->residual(transformed(evidence_->expected(), line), tolerance);
  }

  const Evidence* evidence_;
  const PairSample* sample_;
  RoundingError rounding_;
  Wide count_;
};

/// Lines are computed in float64, whose rounding would hide a difference between these.
bool has_huge_integers(const Evidence& evidence) {
  constexpr Wide kBound = 0x1p48L;
  return is_integer(evidence.expected().dtype()) && is_integer(evidence.actual().dtype()) &&
         std::max(evidence.sums().squared_expected, evidence.sums().squared_actual) >
             kBound * kBound;
}

}  // namespace

std::optional<Cause> find_affine(const Evidence& evidence) {
  if (is_complex_valued(evidence.expected()) != is_complex_valued(evidence.actual()) ||
      has_huge_integers(evidence) || evidence.sums().lost_non_finite > 0 ||
      evidence.sums().mismatches == 1) {
    return std::nullopt;
  }
  return AffineSearch(evidence).find();
}

}  // namespace tenspect
