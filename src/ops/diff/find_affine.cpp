#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/dtype_table.hpp"
#include "core/small_float.hpp"
#include "kernels/decode.hpp"
#include "ops/diff/finders.hpp"
#include "ops/diff/predictions.hpp"

namespace tenspect {
namespace {

/// The error that rounding may leave in a value `x`: `relative * |x| + absolute`.
struct RoundingError {
  double relative = std::numeric_limits<double>::epsilon();
  double absolute = 0;
};

RoundingError rounding_error_of(const Tensor& tensor, std::span<const double> sample) {
  const DType dtype = tensor.dtype();
  if (is_small_float(dtype)) {
    const auto above_one = static_cast<std::uint16_t>(encode_small_float(dtype, 1).value_or(0) + 1);
    return {decode_small_float(dtype, above_one) - 1.0, decode_small_float(dtype, 1)};
  }
  // Float64 dumps, and numbers written as text, often come from float32 arithmetic.
  const bool holds_floats =
      dtype == DType::Float64 && (tensor.provenance().dtype_basis == DTypeBasis::Inferred ||
                                  std::all_of(sample.begin(), sample.end(), [](double value) {
                                    return static_cast<float>(value) == value;
                                  }));
  if (holds_floats || value_type_of(dtype) == ValueType::Float32) {
    return {2 * std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::denorm_min()};
  }
  return {4 * std::numeric_limits<double>::epsilon(), 0};
}

RoundingError rounding_error_of(const Evidence& evidence) {
  const RoundingError expected = rounding_error_of(evidence.expected(), evidence.sample().expected);
  RoundingError error = rounding_error_of(evidence.actual(), evidence.sample().actual);
  error.relative = std::max(error.relative, expected.relative);
  if (is_real_float(evidence.expected().dtype()) && is_integer(evidence.actual().dtype())) {
    // Half a step, and some room for the error of the fit.
    error.absolute = 0.6;
  }
  return error;
}

/// The number within `margin` of `value` that people would write: 0.5, 1000, 1 / 255.
double roundest_near(Wide value, Wide margin) {
  const auto with_digits = [](Wide number, int digits) {
    const std::string text = fmt::format("{:.{}g}", static_cast<double>(number), digits);
    double shortened = 0;
    std::from_chars(text.data(), text.data() + text.size(), shortened);
    return shortened;
  };
  if (std::abs(value) <= margin) {
    return 0;
  }
  for (int digits = 1; digits < std::numeric_limits<double>::max_digits10; ++digits) {
    for (const double candidate :
         {with_digits(value, digits), 1 / with_digits(1 / value, digits)}) {
      if (std::abs(candidate - value) <= margin) {
        return candidate;
      }
    }
  }
  return static_cast<double>(value);
}

enum class AffineForm : std::uint8_t { Shift, Scale, ScaleAndShift };

/// Fits lines to the sample by least squares, and tries them on the whole tensors.
class AffineSearch {
 public:
  explicit AffineSearch(const Evidence& evidence)
      : evidence_(&evidence),
        sample_(&evidence.sample()),
        rounding_(rounding_error_of(evidence)),
        count_(static_cast<Wide>(sample_->expected.size())) {}

  /// A difference that rounding alone could make says nothing about a scale or a shift.
  [[nodiscard]] bool exceeds_rounding() const {
    const DifferenceSums& sums = evidence_->sums();
    return evidence_->rms(sums.squared_error) >
           2 * (rounding_.relative * evidence_->rms(sums.squared_expected) + rounding_.absolute);
  }

  [[nodiscard]] std::optional<Cause> find(AffineForm form) const {
    const Wide freedom = count_ - (form == AffineForm::ScaleAndShift ? 2 : 1);
    const Wide origin = form == AffineForm::Scale ? 0 : mean_of(sample_->expected);
    const Wide leverage = sum([&](Wide e, Wide) { return (e - origin) * (e - origin); });
    if (freedom < 1 || (form != AffineForm::Shift && leverage == 0)) {
      return std::nullopt;
    }
    const Wide actual_origin = form == AffineForm::Scale ? 0 : mean_of(sample_->actual);
    const Wide scale = form == AffineForm::Shift ? 1 : sum([&](Wide e, Wide a) {
                                                         return (e - origin) * (a - actual_origin);
                                                       }) / leverage;
    const Wide shift = actual_origin - scale * origin;
    const Wide squared_residual = squared_error(scale, shift);
    if (!is_significant(squared_residual, freedom)) {
      return std::nullopt;
    }
    // Four standard errors, or a share of the rounding, which does not average out.
    const Wide noise = 4 * std::sqrt(squared_residual / freedom);
    const Wide least = rounding_.relative / 8;
    Affine round{1, 0};
    Wide shift_margin = noise / std::sqrt(count_);
    if (form != AffineForm::Shift) {
      round.scale =
          roundest_near(scale, std::max(noise / std::sqrt(leverage), least * std::abs(scale)));
    }
    if (form != AffineForm::Scale) {
      shift_margin = std::max(shift_margin, least * std::abs(shift));
      round.shift = roundest_near(actual_origin - round.scale * origin, shift_margin);
    }
    for (const Affine line : {round, {static_cast<double>(scale), static_cast<double>(shift)}}) {
      if (holds(line)) {
        return line;
      }
    }
    return std::nullopt;
  }

 private:
  template <class Term>
  [[nodiscard]] Wide sum(const Term& term) const {
    Wide total = 0;
    for (std::size_t i = 0; i < sample_->expected.size(); ++i) {
      total += term(sample_->expected[i], sample_->actual[i]);
    }
    return total;
  }

  [[nodiscard]] Wide squared_error(Wide scale, Wide shift) const {
    return sum([&](Wide e, Wide a) { return (a - scale * e - shift) * (a - scale * e - shift); });
  }

  /// A line must fit better than chance would let it, and follow ACTUAL's ups and downs.
  [[nodiscard]] bool is_significant(Wide squared_residual, Wide freedom) const {
    const Wide greatest_share = std::min(0.25L, std::pow(1e-8L, 1 / freedom));
    if (squared_residual > greatest_share * squared_error(1, 0)) {
      return false;
    }
    const Wide rounding = rounding_.relative * std::abs(mean_of(sample_->actual));
    return spread_of(sample_->expected) == 0 ||
           std::sqrt(squared_residual / count_) <= spread_of(sample_->actual) / 4 + rounding;
  }

  /// The tolerance, widened by the rounding of the product and of the sum.
  [[nodiscard]] Tolerance tolerance_for(Affine line) const {
    const Wide actual_rms = evidence_->rms(evidence_->sums().squared_actual);
    // A fitted shift is only as exact as the values that it came from.
    const Wide near_zero = line.shift == 0 ? 0 : 2 * std::abs(line.shift) + actual_rms / 4;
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
                                std::sqrt(squared_error(0, 0) / count_));
      return std::sqrt(squared_error(line.scale, line.shift) / count_) <=
             2 * *tolerance.max_rel_rmse * rms;
    }
    return std::equal(sample_->expected.begin(), sample_->expected.end(), sample_->actual.begin(),
                      [&](double expected, double actual) {
                        const double predicted = line.scale * expected + line.shift;
                        return std::abs(actual - predicted) <=
                               tolerance.atol + tolerance.rtol * std::abs(predicted);
                      });
  }

  [[nodiscard]] bool holds(Affine line) const {
    const Tolerance tolerance = tolerance_for(line);
    const DType from = evidence_->expected().dtype();
    const auto apply = [from, line](const std::byte* in, std::size_t count, std::byte* out) {
      const std::span values(reinterpret_cast<double*>(out), count);
      decode(from, in, values);
      for (double& value : values) {
        value = line.scale * value + line.shift;
      }
    };
    return holds_on_sample(line, tolerance) &&
           evidence_->residual(mapped(evidence_->expected(), DType::Float64, apply), tolerance);
  }

  const Evidence* evidence_;
  const PairSample* sample_;
  RoundingError rounding_;
  Wide count_;
};

}  // namespace

std::optional<Cause> find_affine(const Evidence& evidence) {
  if (kind_of(evidence.expected().dtype()) == DTypeKind::Complex ||
      kind_of(evidence.actual().dtype()) == DTypeKind::Complex ||
      evidence.sums().lost_non_finite > 0 ||
      (evidence.sums().mismatches < 2 && !evidence.tolerance().max_rel_rmse)) {
    return std::nullopt;
  }
  const AffineSearch search(evidence);
  if (!search.exceeds_rounding()) {
    return std::nullopt;
  }
  for (const AffineForm form : {AffineForm::Shift, AffineForm::Scale, AffineForm::ScaleAndShift}) {
    if (std::optional<Cause> cause = search.find(form)) {
      return cause;
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
