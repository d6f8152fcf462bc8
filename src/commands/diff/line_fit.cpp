#include "commands/diff/line_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

namespace tenspect {
namespace {

double with_digits(Wide number, int digits) {
  const std::string text = fmt::format("{:.{}g}", static_cast<double>(number), digits);
  double shortened = 0;
  std::from_chars(text.data(), text.data() + text.size(), shortened);
  return shortened;
}

int digits_within(Wide value, Wide margin) {
  int digits = 1;
  while (digits < std::numeric_limits<double>::max_digits10 &&
         std::abs(with_digits(value, digits) - value) > margin) {
    ++digits;
  }
  return digits;
}

struct Estimate {
  Wide value;
  Wide error;
};

/// How far the number that was rounded to `value` can lie from it.
Wide rounding_radius(double value, Precision precision) {
  const Wide size = std::abs(value);
  if (!precision.is_coarse()) {
    return precision.relative * size + precision.absolute;
  }
  const Wide step = value == 0 ? 0 : std::ldexp(Wide{precision.relative}, std::ilogb(value));
  // The product was rounded to float32 first.
  return std::max<Wide>(step, precision.absolute) / 2 +
         size * std::numeric_limits<float>::epsilon();
}

/// Each rounded pair confines the scale to an interval. Their intersection shrinks as 1 / n, where
/// the error of least squares shrinks as 1 / sqrt(n). Empty if there is noise besides the rounding.
std::optional<Estimate> scale_within_rounding(const PairSample& sample, PairPrecision precision) {
  Wide low = -std::numeric_limits<Wide>::infinity();
  Wide high = -low;
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    const Wide expected = sample.expected[i];
    const Wide actual = sample.actual[i];
    const Wide across = rounding_radius(sample.expected[i], precision.expected);
    const Wide up = rounding_radius(sample.actual[i], precision.actual);
    if (std::abs(expected) > across) {
      const auto [least, most] =
          std::minmax({(actual - up) / (expected - across), (actual - up) / (expected + across),
                       (actual + up) / (expected - across), (actual + up) / (expected + across)});
      low = std::max(low, least);
      high = std::min(high, most);
    }
  }
  return low <= high && std::isfinite(high - low)
             ? std::optional(Estimate{(low + high) / 2, (high - low) / 2})
             : std::nullopt;
}

/// ACTUAL was computed either from EXPECTED itself, or from what was rounded to give EXPECTED.
Estimate sharpened_scale(Estimate fitted, const PairSample& sample,
                         const PairPrecision& precision) {
  if (precision.expected.is_coarse() || precision.actual.is_coarse()) {
    for (const PairPrecision& rounded : {PairPrecision{{}, precision.actual}, precision}) {
      if (const std::optional<Estimate> scale = scale_within_rounding(sample, rounded)) {
        return *scale;
      }
    }
  }
  return fitted;
}

/// How many values differ from the one that a line through all the others would pivot on.
std::int64_t values_off_pivot(std::vector<double> values, LineForm form) {
  double pivot = 0;
  if (form == LineForm::ScaleAndShift) {
    const auto median = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), median, values.end());
    pivot = *median;
  }
  return std::ssize(values) - std::count(values.begin(), values.end(), pivot);
}

}  // namespace

double roundest_near(Wide value, Wide margin) {
  return std::abs(value) <= margin ? 0 : with_digits(value, digits_within(value, margin));
}

// People divide by 255 or by 0.229, but nobody writes 1001 as the inverse of 0.000999.
double roundest_scale_near(Wide scale, Wide margin) {
  const double factor = roundest_near(scale, margin);
  if (factor == 0 || std::abs(scale) >= 10) {
    return factor;
  }
  const int factor_digits = digits_within(scale, margin);
  const int divisor_digits = digits_within(1 / scale, margin / scale / scale);
  const double inverse = 1 / with_digits(1 / scale, divisor_digits);
  return std::pair(divisor_digits, std::abs(inverse - scale)) <
                 std::pair(factor_digits, std::abs(factor - scale))
             ? inverse
             : factor;
}

std::optional<LineFit> fit_line(const PairSample& sample, std::span<const double> weights,
                                LineForm form, const PairPrecision& precision) {
  const auto sum = [&](const auto& term) {
    Wide total = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      total += weights[i] * term(Wide{sample.expected[i]}, Wide{sample.actual[i]});
    }
    return total;
  };
  const bool has_scale = form != LineForm::Shift;
  const bool has_shift = form != LineForm::Scale;
  const auto freedom = static_cast<Wide>(std::ssize(weights) - (has_scale && has_shift ? 2 : 1));
  if (freedom < 1 || (has_scale && values_off_pivot(sample.expected, form) < 2)) {
    return std::nullopt;
  }
  // The line goes through the point (e0, a0).
  const Wide weight = sum([](Wide, Wide) { return 1.0L; });
  const Wide e0 = has_shift ? sum([](Wide e, Wide) { return e; }) / weight : 0;
  const Wide a0 = has_shift ? sum([](Wide, Wide a) { return a; }) / weight : 0;
  const Wide leverage = sum([&](Wide e, Wide) { return (e - e0) * (e - e0); });
  if (!(weight > 0) || (has_scale && !(leverage > 0))) {
    return std::nullopt;
  }
  const Wide slope =
      has_scale ? sum([&](Wide e, Wide a) { return (e - e0) * (a - a0); }) / leverage : 1;
  const Wide intercept = a0 - slope * e0;
  const Wide misses = sum([&](Wide e, Wide a) {
    const Wide miss = a - slope * e - intercept;
    return miss * miss;
  });
  LineFit fit{
      form, {static_cast<double>(slope), static_cast<double>(intercept)}, {}, misses, freedom};

  // Normal noise passes 4 standard errors once in 16,000 times.
  const Wide noise = 4 * std::sqrt(misses / freedom);
  // Rounding errors need not average out: a constant that was rounded biases every value alike.
  const Wide bias = precision.relative() / 8;
  Estimate scale{slope, 0};
  if (has_scale) {
    scale.error = std::max(noise / std::sqrt(leverage), bias * std::abs(slope));
  }
  if (!has_shift) {
    scale = sharpened_scale(scale, sample, precision);
  }
  const Wide shift_margin =
      std::max(noise / std::sqrt(weight), bias * std::max(std::abs(intercept), std::abs(a0)));
  // A tight tolerance may need a line nearer to the best than the sample can vouch for.
  for (const Wide share : {1.0L, 1.0L / 4, 1.0L / 16}) {
    Affine line;
    if (has_scale) {
      line.scale = roundest_scale_near(scale.value, share * scale.error);
      line.scale_error = static_cast<double>(scale.error + std::abs(line.scale - scale.value));
    }
    if (has_shift) {
      line.shift = roundest_near(a0 - line.scale * e0, share * shift_margin);
      line.shift_error = static_cast<double>(shift_margin + scale.error * std::abs(e0) +
                                             std::abs(line.shift - intercept));
    }
    if (squared_misses(sample, line) == 0) {
      line.scale_error = line.shift_error = 0;
    }
    if (fit.candidates.empty() || line.scale != fit.candidates.back().scale ||
        line.shift != fit.candidates.back().shift) {
      fit.candidates.push_back(line);
    }
  }
  return fit;
}

Wide squared_misses(const PairSample& sample, const Affine& line) {
  Wide total = 0;
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    const Wide miss = sample.actual[i] - line.scale * Wide{sample.expected[i]} - line.shift;
    total += miss * miss;
  }
  return total;
}

}  // namespace tenspect
