#include "commands/diff/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {

Evidence::Evidence(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                   const Measurement& measurement)
    : expected_(&expected), actual_(&actual), tolerance_(&tolerance), measurement_(&measurement) {
  TensorSample taken = sample_of(expected);
  const auto take_run_at = [&](const Index& index) {
    if (std::none_of(taken.boxes.begin(), taken.boxes.end(),
                     [&](const Box& box) { return box_holds(box, index); })) {
      taken.add(expected, run_holding(index, expected.shape()));
    }
  };
  take_run_at(focus().index);
  for (const DifferingValue& value : measurement.first_mismatches) {
    take_run_at(value.index);
  }
  boxes_ = std::move(taken.boxes);
  sample_ = {std::move(taken.values), reals_in(actual, boxes_)};
  finite_sample_ = sample_.finite();
  precision_ = precision_of(expected, actual, finite_sample_);
}

const DifferingValue& Evidence::focus() const {
  return measurement_->largest ? *measurement_->largest : measurement_->first_mismatches.front();
}

Wide Evidence::rms(Wide squares) const {
  const std::int64_t finite_pairs = expected().element_count() - sums().non_finite_pairs;
  return std::sqrt(squares / static_cast<Wide>(std::max<std::int64_t>(finite_pairs, 1)));
}

bool Evidence::could_be_rearranged() const {
  if (sums().non_finite_mismatches() > 0) {
    // The norms skip different positions, so only the counts can be compared: a NaN or an infinity
    // that moves is lost in one place and gained in another.
    return sums().gained_non_finite >= sums().lost_non_finite &&
           (sums().lost_non_finite > 0 || sums().non_finite_pairs > 1);
  }
  // A piece of 2,048 squares is summed in float64, which is off by at most 2,048 * 2^-53.
  constexpr Wide kSummationError = 1e-12L;
  const Wide norm = std::sqrt(sums().squared_expected);
  return std::abs(std::sqrt(sums().squared_actual) - norm) <=
         allowed_norm(tolerance(), norm, expected().element_count()) + kSummationError * norm;
}

bool Evidence::could_be_scaled() const {
  return !has_huge_integers() &&
         rms(sums().squared_error) > 2 * precision_.at(rms(sums().squared_expected));
}

bool Evidence::has_huge_integers() const {
  // Up to here, the 4 * 2^-52 of a value that float64 is allowed stays below a quarter.
  constexpr Wide kBound = 0x1p48L;
  return is_integer(expected().dtype()) && is_integer(actual().dtype()) &&
         std::max(sums().squared_expected, sums().squared_actual) > kBound * kBound;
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
    // By the triangle inequality, a prediction p that passes has |p| <= |actual| / (1 - limit).
    if (*tolerance.max_rel_rmse < 0.5) {
      norm_bound = 2 * std::sqrt(sums().squared_actual);
    }
  }
  if (!follows_bulk(sample_, reals_in(predicted, boxes_), precision_)) {
    return std::nullopt;
  }
  const std::optional<DifferenceSums> left =
      sums_if_passing(predicted, actual(), tolerance, norm_bound);
  // Noise in n values comes within a share s of its norm of a prediction with probability near s^n.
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

bool Evidence::rest_agrees(const std::optional<Box>& region) const {
  if (sums().max_abs == 0) {
    return true;
  }
  PairSample rest;
  std::size_t position = 0;
  for (const Box& box : boxes_) {
    for (std::int64_t i = 0; i < box.element_count(); ++i, ++position) {
      if (!region || !box_holds(*region, box.index_of(i))) {
        rest.expected.push_back(sample_.expected[position]);
        rest.actual.push_back(sample_.actual[position]);
      }
    }
  }
  return follows_bulk(rest, rest.expected, precision_);
}

}  // namespace tenspect
