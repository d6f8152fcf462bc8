#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/compare_pass.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// Keeps the first and the largest differences of the boxes that it measures, on any thread and
/// in any order. A box is searched only for what could displace them.
class BoxMeasurer {
 public:
  BoxMeasurer(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
              const Tiling& tiling)
      : expected_(&expected),
        actual_(&actual),
        tolerance_{tolerance.rtol, tolerance.atol},
        tiling_(&tiling),
        survey_(expected.shape(), tiling) {}

  DifferenceSums measure(std::int64_t tile, const BoxPairVisitor& visit = {}) {
    const Box box = (*tiling_)[tile];
    const LoadedBox expected(*expected_, box);
    const LoadedBox actual(*actual_, box);
    if (visit) {
      visit(box, expected, actual);
    }
    const auto value_at = [&](std::size_t position) {
      return DifferingValue{box.index_of(static_cast<std::int64_t>(position)),
                            expected.at(position), actual.at(position)};
    };
    std::vector<DifferingValue> first;
    std::unique_lock lock(mutex_);
    RunQuery query{tolerance_, {}, max_abs_, max_rel_};
    if (first_.size() < kMismatchesKept || box.start < first_.back().index) {
      query.visit = [&](std::size_t position) {
        first.push_back(value_at(position));
        return first.size() < kMismatchesKept;
      };
    }
    lock.unlock();
    RunDifference difference = compare_runs(runs_of(expected, actual), query);
    if (difference.marks) {
      std::optional<DifferingValue> first_gained;
      if (difference.sums.gained_non_finite > 0) {
        first_gained = value_at(difference.marks->gained.next());
      }
      survey_.add(tile, std::move(*difference.marks), std::move(first_gained));
    }
    lock.lock();
    keep_first(first_, std::move(first));
    if (difference.largest) {
      keep_largest(value_at(*difference.largest), difference.sums.max_abs);
    }
    max_rel_ = std::max(max_rel_, static_cast<double>(difference.sums.max_rel));
    return difference.sums;
  }

  [[nodiscard]] Measurement finish(const DifferenceSums& sums) {
    return {sums, std::move(first_), std::move(largest_), std::move(survey_).finish()};
  }

 private:
  void keep_largest(DifferingValue value, Wide error) {
    if (!largest_ || error > max_abs_ || (error == max_abs_ && value.index < largest_->index)) {
      largest_ = std::move(value);
      max_abs_ = error;
    }
  }

  const Tensor* expected_;
  const Tensor* actual_;
  ValueTolerance tolerance_;
  const Tiling* tiling_;
  GainSurvey survey_;
  std::mutex mutex_;
  std::vector<DifferingValue> first_;
  std::optional<DifferingValue> largest_;
  Wide max_abs_ = 0;
  double max_rel_ = 0;
};

std::optional<double> min_atol_of(const DifferenceSums& sums, const Tolerance& tolerance) {
  auto atol = static_cast<double>(sums.max_excess);
  // The sum of both tolerances is rounded, perhaps downwards.
  if (atol < sums.max_excess || (tolerance.rtol > 0 && atol > 0)) {
    atol = std::nextafter(atol, std::numeric_limits<double>::infinity());
  }
  return sums.non_finite_mismatches() == 0 && std::isfinite(atol) ? std::optional(atol)
                                                                  : std::nullopt;
}

/// The verdict compares this very number, so that a reported `rel_rmse` passes as a limit.
double rel_rmse_of(const DifferenceSums& sums) {
  if (sums.squared_error == 0) {
    return 0;
  }
  const auto ratio = static_cast<double>(std::sqrt(sums.squared_error / sums.squared_expected));
  return std::max(ratio, std::numeric_limits<double>::denorm_min());
}

}  // namespace

void keep_first(std::vector<DifferingValue>& first, std::vector<DifferingValue> more) {
  for (DifferingValue& value : more) {
    const auto later = std::find_if(first.begin(), first.end(), [&](const DifferingValue& kept) {
      return value.index < kept.index;
    });
    first.insert(later, std::move(value));
    first.resize(std::min(first.size(), kMismatchesKept));
  }
}

void require_valid(const Tolerance& tolerance) {
  const auto require_number = [](std::string_view name, double value) {
    if (!std::isfinite(value) || value < 0) {
      fail(ErrorKind::BadUsage, "{} is {}, but a tolerance is a finite number, 0 or more", name,
           value);
    }
  };
  require_number("rtol", tolerance.rtol);
  require_number("atol", tolerance.atol);
  require_number("the largest relative RMSE", tolerance.max_rel_rmse.value_or(0));
}

bool is_exact(const Tolerance& tolerance) { return allowed_norm(tolerance, 1, 1) == 0; }

bool passes(const DifferenceSums& sums, const Tolerance& tolerance) {
  if (!tolerance.max_rel_rmse) {
    return sums.mismatches == 0;
  }
  return sums.non_finite_mismatches() == 0 && rel_rmse_of(sums) <= *tolerance.max_rel_rmse;
}

Wide allowed_norm(const Tolerance& tolerance, Wide expected_norm, std::int64_t count) {
  if (tolerance.max_rel_rmse) {
    return *tolerance.max_rel_rmse * expected_norm;
  }
  return tolerance.atol * std::sqrt(static_cast<Wide>(count)) + tolerance.rtol * expected_norm;
}

Measurement measure(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                    ProgressShare progress, const BoxPairVisitor& visit) {
  const Pass pass = plan_pass(expected, actual);
  BoxMeasurer measurer(expected, actual, tolerance, pass.tiling);
  DifferenceSums total;
  map_then_fold(
      pass.tiling.size(),
      [&](std::int64_t i) {
        const DifferenceSums part = measurer.measure(i, visit);
        if (progress == ProgressShare::Counted) {
          finish_work(packed_bytes(expected.dtype(), pass.tiling[i].element_count()));
        }
        return part;
      },
      [&](const DifferenceSums& part) { total.add(part); }, pass.max_workers);
  return measurer.finish(total);
}

std::optional<DifferenceSums> sums_if_passing(const Tensor& expected, const Tensor& actual,
                                              const Tolerance& tolerance,
                                              std::optional<Wide> norm_bound) {
  const auto rules_out = [&](const DifferenceSums& part) {
    if (!tolerance.max_rel_rmse) {
      return part.mismatches > 0;
    }
    return part.non_finite_mismatches() > 0 ||
           (norm_bound && std::sqrt(part.squared_error) > *tolerance.max_rel_rmse * *norm_bound);
  };
  const Pass pass = plan_pass(expected, actual);
  std::atomic<bool> is_ruled_out = false;
  BoxMeasurer measurer(expected, actual, tolerance, pass.tiling);
  const auto sums_of_box = [&](std::int64_t i) {
    const DifferenceSums sums = is_ruled_out ? DifferenceSums{} : measurer.measure(i);
    if (rules_out(sums)) {
      is_ruled_out = true;
    }
    return sums;
  };
  DifferenceSums total;
  map_then_fold(
      pass.tiling.size(), sums_of_box, [&](const DifferenceSums& part) { total.add(part); },
      pass.max_workers);
  return !is_ruled_out && passes(total, tolerance) ? std::optional(total) : std::nullopt;
}

Comparison summarise(const Measurement& measurement, std::int64_t element_count,
                     const Tolerance& tolerance) {
  const DifferenceSums& sums = measurement.sums;
  Comparison comparison;
  comparison.passes = passes(sums, tolerance);
  comparison.is_equal = sums.max_abs == 0 && sums.non_finite_mismatches() == 0;
  comparison.mismatches = sums.mismatches;
  comparison.non_finite_mismatches = sums.non_finite_mismatches();
  if (!measurement.first_mismatches.empty()) {
    comparison.first_mismatch = measurement.first_mismatches.front().index;
  }
  comparison.max_abs = static_cast<double>(sums.max_abs);
  comparison.max_rel = static_cast<double>(sums.max_rel);
  if (sums.squared_error > 0) {
    const auto finite_pairs = static_cast<Wide>(element_count - sums.non_finite_pairs);
    comparison.rmse = static_cast<double>(std::sqrt(sums.squared_error / finite_pairs));
  }
  comparison.rel_rmse = rel_rmse_of(sums);
  if (sums.squared_expected > 0 && sums.squared_actual > 0) {
    const Wide cosine = sums.dot_product / std::sqrt(sums.squared_expected * sums.squared_actual);
    comparison.cosine = std::clamp(static_cast<double>(cosine), -1.0, 1.0);
  }
  comparison.min_atol = min_atol_of(sums, tolerance);
  comparison.expected_norm = static_cast<double>(std::sqrt(sums.squared_expected));
  return comparison;
}

Comparison compare(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  require_valid(tolerance);
  if (expected.shape() != actual.shape()) {
    fail("cannot compare shape {} with {}", list_text(expected.shape()), list_text(actual.shape()));
  }
  for (const Tensor* tensor : {&expected, &actual}) {
    static_cast<void>(readable_storage(*tensor));
  }
  expect_work_if_idle(expected.size_bytes());
  return summarise(measure(expected, actual, tolerance, ProgressShare::Counted),
                   expected.element_count(), tolerance);
}

}  // namespace tenspect
