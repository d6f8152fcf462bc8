#include "commands/diff/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "commands/diff/boxes.hpp"

namespace tenspect {

Evidence::Evidence(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                   const Measurement& measurement)
    : expected_(&expected), actual_(&actual), tolerance_(&tolerance), measurement_(&measurement) {}

const DifferingValue& Evidence::focus() const {
  return measurement_->largest ? *measurement_->largest : measurement_->first_mismatches.front();
}

const PairSample& Evidence::sample() const {
  if (sample_) {
    return *sample_;
  }
  PairSample sample;
  const auto add = [&](double expected_value, double actual_value) {
    if (std::isfinite(expected_value) && std::isfinite(actual_value)) {
      sample.expected.push_back(expected_value);
      sample.actual.push_back(actual_value);
    }
  };
  std::int64_t unsampled = expected().element_count();
  for (const Box& box : sample_boxes(expected().shape())) {
    const std::vector<double> expected_values = LoadedBox(expected(), box).blends();
    const std::vector<double> actual_values = LoadedBox(actual(), box).blends();
    for (std::size_t i = 0; i < expected_values.size(); ++i) {
      add(expected_values[i], actual_values[i]);
    }
    unsampled -= box.element_count();
  }
  if (unsampled > 0) {
    add(blend_of(focus().expected), blend_of(focus().actual));
    for (const DifferingValue& value : measurement_->first_mismatches) {
      add(blend_of(value.expected), blend_of(value.actual));
    }
  }
  return sample_.emplace(std::move(sample));
}

Wide Evidence::rms(Wide squares) const {
  const std::int64_t finite_pairs = expected().element_count() - sums().non_finite_pairs;
  return std::sqrt(squares / static_cast<Wide>(std::max<std::int64_t>(finite_pairs, 1)));
}

bool Evidence::could_be_rearranged() const {
  if (sums().non_finite_mismatches() > 0) {
    // The norms cover different values, but as many must have come as gone.
    return sums().gained_non_finite >= sums().lost_non_finite &&
           (sums().lost_non_finite > 0 || sums().non_finite_pairs > 1);
  }
  constexpr Wide kSummationError = 1e-12L;
  const Wide norm = std::sqrt(sums().squared_expected);
  return std::abs(std::sqrt(sums().squared_actual) - norm) <=
         allowed_norm(tolerance(), norm, expected().element_count()) + kSummationError * norm;
}

std::optional<DifferenceSums> Evidence::residual(const Tensor& predicted,
                                                 const Tolerance& tolerance) const {
  const Box window = window_around(focus().index, actual().shape(), kProbeElements);
  const auto sums_in_window = [&](const Tensor& reference) {
    return measure(part_of(reference, window), part_of(actual(), window), tolerance).sums;
  };
  const bool mends_non_finite = sums().non_finite_mismatches() > 0;
  const DifferenceSums near_focus = sums_in_window(predicted);
  std::optional<Wide> norm_bound;
  if (!tolerance.max_rel_rmse) {
    if (near_focus.mismatches > 0) {
      return std::nullopt;
    }
  } else if (!mends_non_finite) {
    if (near_focus.squared_error > sums_in_window(expected()).squared_error / 2) {
      return std::nullopt;
    }
    if (*tolerance.max_rel_rmse < 0.5) {
      norm_bound = 2 * std::sqrt(sums().squared_actual);
    }
  }
  const std::optional<DifferenceSums> left =
      sums_if_passing(predicted, actual(), tolerance, norm_bound);
  // The fewer the values, the more easily noise lands near a prediction by chance.
  constexpr Wide kChance = 1e-4L;
  const Wide share =
      std::min(0.5L, std::pow(kChance, 1 / static_cast<Wide>(actual().element_count())));
  const bool is_explained =
      left && (mends_non_finite || left->squared_error <= sums().squared_error * share * share ||
               left->max_abs <= sums().max_abs * share / 2);
  return is_explained ? left : std::nullopt;
}

bool Evidence::is_explained_by(const Tensor& predicted) const {
  return residual(predicted, tolerance()).has_value();
}

Wide mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), Wide{0}) /
         static_cast<Wide>(std::max<std::size_t>(values.size(), 1));
}

Wide spread_of(std::span<const double> values) {
  if (std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) == values.end()) {
    return 0;
  }
  const Wide mean = mean_of(values);
  Wide squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  return std::sqrt(squares / static_cast<Wide>(values.size()));
}

}  // namespace tenspect
