#include "report/picture/scale_labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace tenspect {

std::vector<std::string> scale_labels(const std::vector<double>& values) {
  constexpr int kMostDigits = std::numeric_limits<double>::max_digits10;
  double digits = 3;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const double step = std::abs(values[i] - values[i - 1]);
    const double size = std::max(std::abs(values[i]), std::abs(values[i - 1]));
    if (step > 0) {
      digits = std::max(digits, std::floor(std::log10(size)) - std::floor(std::log10(step)) + 2);
    }
  }
  std::vector<std::string> labels;
  labels.reserve(values.size());
  for (const double value : values) {
    labels.push_back(
        fmt::format("{:.{}g}", value, std::min(static_cast<int>(digits), kMostDigits)));
  }
  return labels;
}

}  // namespace tenspect
