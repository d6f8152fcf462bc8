#include "report/picture/scale_labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace tenspect {
namespace {

constexpr double kLargestPlainFigure = 1e7;
constexpr double kSmallestPlainStep = 1e-5;

int decimal_exponent(double magnitude) {
  return static_cast<int>(std::floor(std::log10(magnitude)));
}

}  // namespace

std::string rounded_text(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  const bool is_plain_better =
      text.find("e+") != std::string::npos && std::abs(value) < kLargestPlainFigure;
  return is_plain_better ? fmt::format("{:.0f}", value) : text;
}

int digits_to_tell_apart(double from, double to, int fewest) {
  const double step = std::abs(to - from);
  if (step == 0 || !std::isfinite(step)) {
    return fewest;
  }
  const double size = std::max(std::abs(from), std::abs(to));
  return std::clamp(decimal_exponent(size) - decimal_exponent(step) + 2, fewest,
                    std::numeric_limits<double>::max_digits10);
}

std::vector<std::string> scale_labels(const std::vector<double>& values) {
  int digits = 3;
  for (std::size_t i = 1; i < values.size(); ++i) {
    digits = digits_to_tell_apart(values[i - 1], values[i], digits);
  }
  std::vector<std::string> labels;
  labels.reserve(values.size());
  for (const double value : values) {
    labels.push_back(rounded_text(value, digits));
  }
  return labels;
}

std::vector<std::string> even_scale_labels(const std::vector<double>& values) {
  const double step = values.size() > 1 ? values[1] - values[0] : 0;
  if (step < kSmallestPlainStep || std::max(-values.front(), values.back()) > kLargestPlainFigure) {
    return scale_labels(values);
  }
  // A step of 0.1 may have been rounded to just below it.
  const int decimals = std::max(0, 1 - decimal_exponent(step * (1 + 1e-6)));
  std::vector<std::string> labels;
  labels.reserve(values.size());
  for (const double value : values) {
    const bool rounds_to_zero = std::abs(value) < 0.5 * std::pow(10.0, -decimals);
    labels.push_back(fmt::format("{:.{}f}", rounds_to_zero ? 0.0 : value, decimals));
  }
  return labels;
}

}  // namespace tenspect
