#include "commands/diff/line_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace tenspect {
namespace {

double with_digits(Wide number, int digits) {
  const std::string text = fmt::format("{:.{}g}", static_cast<double>(number), digits);
  double shortened = 0;
  std::from_chars(text.data(), text.data() + text.size(), shortened);
  return shortened;
}

/// The number within `margin` of `value` that has the fewest digits, or whose inverse has.
double roundest_near(Wide value, Wide margin) {
  if (std::abs(value) <= margin) {
    return 0;
  }
  for (int digits = 1; digits < std::numeric_limits<double>::max_digits10; ++digits) {
    const double plain = with_digits(value, digits);
    // People divide by 255, but do not multiply by the inverse of 0.000999.
    const double inverse = std::abs(value) < 10 ? 1 / with_digits(1 / value, digits) : plain;
    const double nearer = std::abs(inverse - value) < std::abs(plain - value) ? inverse : plain;
    if (std::abs(nearer - value) <= margin) {
      return nearer;
    }
  }
  return static_cast<double>(value);
}

}  // namespace

std::optional<LineFit> fit_line(const PairSample& sample, std::span<const double> weights,
                                LineForm form, Wide least_share) {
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
  if (freedom < 1 || (has_scale && has_shift && spread_of(sample.expected) == 0)) {
    return std::nullopt;
  }
  // The line goes through this point.
  const Wide weight = sum([](Wide, Wide) { return 1.0L; });
  const Wide e0 = has_shift ? sum([](Wide e, Wide) { return e; }) / weight : 0;
  const Wide a0 = has_shift ? sum([](Wide, Wide a) { return a; }) / weight : 0;
  const Wide leverage = sum([&](Wide e, Wide) { return (e - e0) * (e - e0); });
  if (has_scale && leverage == 0) {
    return std::nullopt;
  }
  const Wide scale =
      has_scale ? sum([&](Wide e, Wide a) { return (e - e0) * (a - a0); }) / leverage : 1;
  const Wide shift = a0 - scale * e0;
  const Wide misses =
      sum([&](Wide e, Wide a) { return (a - scale * e - shift) * (a - scale * e - shift); });

  constexpr Wide kStandardErrors = 4;
  const Wide noise = kStandardErrors * std::sqrt(misses / freedom);
  const auto margin = [&](Wide value, Wide information) {
    return std::max(noise / std::sqrt(information), least_share * std::abs(value));
  };
  Affine roundest;
  if (has_scale) {
    roundest.scale = roundest_near(scale, margin(scale, leverage));
  }
  if (has_shift) {
    // A shift is only as exact as the values that it came from.
    const Wide size = std::max(std::abs(shift), std::abs(a0));
    roundest.shift = roundest_near(a0 - roundest.scale * e0, margin(size, weight));
  }
  const Affine best{static_cast<double>(scale), static_cast<double>(shift)};
  return LineFit{form, best, roundest, misses, freedom};
}

Wide squared_misses(const PairSample& sample, Affine line) {
  Wide total = 0;
  for (std::size_t i = 0; i < sample.expected.size(); ++i) {
    const Wide miss = sample.actual[i] - line.scale * Wide{sample.expected[i]} - line.shift;
    total += miss * miss;
  }
  return total;
}

}  // namespace tenspect
