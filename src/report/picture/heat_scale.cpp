#include "report/picture/heat_scale.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/picture/scale_labels.hpp"

namespace tenspect {
namespace {

/// Lightness rises throughout, so the order survives grey printing and colour blindness.
constexpr auto kRisingColours = std::to_array<Rgb>({{8, 8, 24},
                                                    {44, 28, 104},
                                                    {112, 36, 124},
                                                    {184, 56, 100},
                                                    {236, 108, 56},
                                                    {250, 180, 52},
                                                    {252, 252, 190}});
constexpr auto kDivergingColours = std::to_array<Rgb>({{16, 56, 140},
                                                       {56, 124, 196},
                                                       {150, 194, 228},
                                                       {246, 246, 246},
                                                       {246, 176, 138},
                                                       {216, 88, 64},
                                                       {140, 16, 32}});

/// The ratio of the largest magnitude to the median above which the scale is logarithmic.
constexpr double kLogarithmicRatio = 12;
/// A logarithmic scale reaches no further below the median than this factor.
constexpr double kLogarithmicDepth = 1e-3;
/// Nor does a diverging one reach further below its ends than this.
constexpr double kDivergingDepth = 1e-9;
constexpr double kPlacesKeptForZero = 0.2;

std::uint8_t blended_channel(std::uint8_t from, std::uint8_t to, double share) {
  return static_cast<std::uint8_t>(std::lround(from + (to - from) * share));
}

/// Where `value` lies from `low` (0) to `high` (1), even if their difference overflows.
double share_between(double low, double high, double value) {
  const double shrink = std::isfinite(high - low) ? 1 : 0.5;
  return std::clamp((value * shrink - low * shrink) / (high * shrink - low * shrink), 0.0, 1.0);
}

/// Empty if two of them would touch.
std::string spread_labels(const std::vector<std::string>& labels, std::size_t columns) {
  std::string line = labels.front();
  for (std::size_t i = 1; i < labels.size(); ++i) {
    const std::size_t place = i * columns / (labels.size() - 1);
    const std::size_t before = i + 1 == labels.size() ? labels[i].size() : labels[i].size() / 2;
    if (line.size() + before >= place) {
      return {};
    }
    line.resize(place - before, ' ');
    line += labels[i];
  }
  return line;
}

}  // namespace

HeatScale::HeatScale(const HeatMap& map) {
  std::vector<double> finite;
  for (const double cell : map.cells) {
    has_nan_ = has_nan_ || std::isnan(cell);
    has_infinity_ = has_infinity_ || std::isinf(cell);
    if (std::isfinite(cell)) {
      finite.push_back(cell);
    }
  }
  has_finite_ = !finite.empty();
  if (!has_finite_) {
    return;
  }
  std::sort(finite.begin(), finite.end());
  low_ = finite.front();
  high_ = finite.back();
  if (low_ < 0 && high_ > 0) {
    fit_both_signs(finite);
  } else if (high_ > 0) {
    fit_positive(finite, map.quantity);
  }
}

void HeatScale::fit_both_signs(const std::vector<double>& finite) {
  high_ = std::max(high_, -low_);
  low_ = -high_;
  std::vector<double> magnitudes;
  for (const double cell : finite) {
    if (cell != 0) {
      magnitudes.push_back(std::abs(cell));
    }
  }
  const auto median = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::nth_element(magnitudes.begin(), median, magnitudes.end());
  spacing_ =
      high_ / kLogarithmicRatio > *median ? Spacing::DivergingLogarithmic : Spacing::Diverging;
  knee_ = std::max(*median, high_ * kDivergingDepth);
}

void HeatScale::fit_positive(const std::vector<double>& finite, HeatQuantity quantity) {
  const bool is_error = quantity == HeatQuantity::Error;
  const auto positive = std::upper_bound(finite.begin(), finite.end(), 0.0);
  const double median = positive[(finite.end() - positive - 1) / 2];
  if (high_ / kLogarithmicRatio > median) {
    spacing_ = Spacing::Logarithmic;
    low_place_ = low_ == 0 || is_error ? kPlacesKeptForZero : 0;
    low_ = std::max(*positive, median * kLogarithmicDepth);
  } else if (quantity != HeatQuantity::Value) {
    // The maxima of like blocks differ little, and stretching that would show noise as structure.
    low_place_ = is_error ? kPlacesKeptForZero : 0;
    low_ = 0;
  }
}

ScaleTicks HeatScale::ticks(std::size_t columns) const {
  if (!has_finite_) {
    return {};
  }
  if (low_ == high_) {
    return {1, scale_labels({low_}).front()};
  }
  for (const std::size_t count : {5U, 3U}) {
    std::vector<double> values;
    for (std::size_t i = 0; i < count; ++i) {
      values.push_back(value_at(static_cast<double>(i) / static_cast<double>(count - 1)));
    }
    if (std::string line = spread_labels(scale_labels(values), columns); !line.empty()) {
      return {count, std::move(line)};
    }
  }
  const std::vector<std::string> ends = scale_labels({value_at(0), value_at(1)});
  return {2, spread_labels(ends, std::max(columns, ends[0].size() + ends[1].size() + 1))};
}

double HeatScale::warped(double value) const {
  if (spacing_ == Spacing::DivergingLogarithmic) {
    return std::asinh(value / knee_);
  }
  return spacing_ == Spacing::Logarithmic ? std::log(value) : value;
}

double HeatScale::value_at(double place) const {
  if (place < low_place_) {
    return 0;
  }
  const double even =
      std::lerp(warped(low_), warped(high_), (place - low_place_) / (1 - low_place_));
  if (spacing_ == Spacing::DivergingLogarithmic) {
    return std::clamp(knee_ * std::sinh(even), low_, high_);
  }
  return spacing_ == Spacing::Logarithmic ? std::min(std::exp(even), high_) : even;
}

double HeatScale::place_of(double cell) const {
  if (low_ == high_ || (cell == 0 && low_place_ > 0)) {
    return cell == 0 ? 0 : 0.5;
  }
  return std::lerp(low_place_, 1.0, share_between(warped(low_), warped(high_), warped(cell)));
}

Rgb HeatScale::colour_at(double place) const {
  const auto& colours = is_diverging() ? kDivergingColours : kRisingColours;
  const double steps = place * static_cast<double>(colours.size() - 1);
  const std::size_t step = std::min(static_cast<std::size_t>(steps), colours.size() - 2);
  const double share = steps - static_cast<double>(step);
  const Rgb from = colours[step];
  const Rgb to = colours[step + 1];
  return {blended_channel(from.red, to.red, share), blended_channel(from.green, to.green, share),
          blended_channel(from.blue, to.blue, share)};
}

Rgb HeatScale::colour_of(double cell) const {
  if (std::isfinite(cell)) {
    return colour_at(place_of(cell));
  }
  return std::isnan(cell) ? kNanColour : kInfinityColour;
}

}  // namespace tenspect
