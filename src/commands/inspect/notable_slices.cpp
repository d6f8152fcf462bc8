#include "commands/inspect/notable_slices.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

using SliceMeasure = OutlyingSlice::Measure;

/// 0 if no value is finite.
double measure_of(const SliceStatistics& slice, SliceMeasure measure) {
  if (!slice.finite) {
    return 0;
  }
  return measure == SliceMeasure::Norm ? slice.finite->norm
                                       : std::max(std::abs(to_double(slice.finite->min)),
                                                  std::abs(to_double(slice.finite->max)));
}

/// The lower of the two in the middle, so that one slice of two can stand out.
double lower_median(std::vector<double>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// What is usual among the slices that are not dead.
struct UsualSlice {
  double median = 0;
  /// Anything above stands out.
  double fence = std::numeric_limits<double>::infinity();
};

UsualSlice usual_slice(const AxisStatistics& slices, SliceMeasure measure) {
  // Slices of many elements differ little, so the ratio decides. Those of few differ widely, and
  // there the robust z-score does. 1.4826 median absolute deviations are a normal's sigma.
  constexpr double kLeastRatio = 3;
  constexpr double kLeastDeviations = 6 * 1.4826;
  std::vector<double> values;
  // Of a long axis, 32,768 slices place a median within 1% of their spread. An odd step keeps clear
  // of the periods of heads and blocks.
  const std::size_t step = slices.size() / 65'536 | 1U;
  for (std::size_t index = 0; index < slices.size(); index += step) {
    if (const double value = measure_of(slices[index], measure); value > 0) {
      values.push_back(std::min(value, std::numeric_limits<double>::max()));
    }
  }
  if (values.empty()) {
    return {};
  }
  const double median = lower_median(values);
  for (double& value : values) {
    value = std::abs(value - median);
  }
  return {median, std::max(kLeastRatio * median, median + kLeastDeviations * lower_median(values))};
}

}  // namespace

NotableSlices notable_slices(const AxisStatistics& slices) {
  // Four normal values have a hundredth of the usual norm once in 10^8 slices. One value, such as a
  // norm's gain, has a millionth of it once in 2 million.
  const double faint_share = slices.slice_element_count() >= 4 ? 1e-2 : 1e-6;
  const UsualSlice norms = usual_slice(slices, SliceMeasure::Norm);
  const UsualSlice peaks = usual_slice(slices, SliceMeasure::Peak);
  NotableSlices notable;
  for (std::size_t place = 0; place < slices.size(); ++place) {
    const auto index = static_cast<std::int64_t>(place);
    const SliceStatistics slice = slices[place];
    const double norm = measure_of(slice, SliceMeasure::Norm);
    const double peak = measure_of(slice, SliceMeasure::Peak);
    if (norm > norms.fence) {
      notable.outliers.push_back({index, SliceMeasure::Norm, norm, norm / norms.median});
    } else if (peak > peaks.fence) {
      notable.outliers.push_back({index, SliceMeasure::Peak, peak, peak / peaks.median});
    }
    if (slice.nan_count > 0) {
      notable.with_nan.push_back(index);
    }
    if (slice.infinity_count > 0) {
      notable.with_infinity.push_back(index);
    }
    if (!slice.finite || slice.nan_count + slice.infinity_count > 0) {
      continue;
    }
    if (peak == 0) {
      notable.dead.push_back(index);
    } else if (slices.slice_element_count() > 1 && slice.finite->min == slice.finite->max) {
      notable.constant.push_back(index);
    } else if (norm < faint_share * norms.median) {
      notable.faint.push_back(index);
    }
  }
  std::ranges::stable_sort(notable.outliers, std::greater{}, &OutlyingSlice::ratio);
  return notable;
}

}  // namespace tenspect
