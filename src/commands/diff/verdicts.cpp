#include "commands/diff/verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/narrowing.hpp"
#include "commands/diff/predictions.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/unread.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

bool is_readable_pair(const TensorDiff& pair) {
  return pair.expected && pair.actual && pair.expected->tensor.unreadable_reason().empty() &&
         pair.actual->tensor.unreadable_reason().empty();
}

void require_values_to_compare(const NamedTensors::Entry& entry) {
  if (const std::string reason = entry.tensor.unreadable_reason(); !reason.empty()) {
    throw Error(ErrorKind::Unsupported, "cannot compare values: " + reason,
                {"{} compares only names, shapes and dtypes", {{"structure", ""}}},
                entry.tensor.provenance().file, entry.id);
  }
}

/// A mask hides other values once they have moved, so the masked pair cannot show such causes.
std::optional<Cause> cause_behind_mask(const TensorDiff& pair, const DiffOptions& options) {
  if (pair.status == DiffStatus::ShapeDiffers && is_reshaped_under_mask(pair, options)) {
    return Reshaped{};
  }
  if (!pair.narrowing || options.slice) {
    return std::nullopt;
  }
  const Tensor& expected = pair.narrowing->expected;
  const Tensor& actual = pair.narrowing->actual;
  const Tolerance tolerance = tolerance_for_causes(expected, actual, options);
  if (pair.status == DiffStatus::ShapeDiffers) {
    return cause_of_shape(expected, actual, tolerance);
  }
  const std::optional<Cause> cause =
      cause_of_values(expected, actual, tolerance, measure(expected, actual, tolerance));
  return cause && (std::holds_alternative<AxesPermuted>(*cause) ||
                   std::holds_alternative<Reordered>(*cause) ||
                   std::holds_alternative<Affine>(*cause))
             ? cause
             : std::nullopt;
}

/// The search for causes allows a quantiser's noise, in which this one is lost.
std::optional<Cause> verified_gain(const Tensor& expected, const Tensor& actual, const Affine& gain,
                                   const DiffOptions& options) {
  const Tensor predicted = mapped(expected, [&](const Box&, std::span<double> values) {
    std::ranges::for_each(values, [&](double& value) { value *= gain.scale; });
  });
  return judge_values(predicted, actual, options).comparison.passes ? std::optional<Cause>(gain)
                                                                    : std::nullopt;
}

std::shared_ptr<GainedNonFinite> described_gains(const Gains& gains, const DifferenceSums& sums) {
  constexpr std::size_t kFilledIndicesKept = 64;
  GainedNonFinite gained{.nan_count = sums.gained_nans,
                         .infinity_count = sums.gained_non_finite - sums.gained_nans,
                         .first = gains.first,
                         .hull = {gains.hull.start, gains.hull.extent},
                         .filled_rows = gains.filled_rows};
  for (std::size_t axis = 0; axis < gains.filled.size(); ++axis) {
    const Bits& slices = gains.filled[axis];
    FilledSlices filled{axis, static_cast<std::int64_t>(slices.count())};
    for (std::size_t index = slices.next();
         index < slices.size() && filled.indices.size() < kFilledIndicesKept;
         index = slices.next(index + 1)) {
      filled.indices.push_back(static_cast<std::int64_t>(index));
    }
    if (filled.count > 0) {
      gained.filled.push_back(std::move(filled));
    }
  }
  return std::make_shared<GainedNonFinite>(std::move(gained));
}

void compare_values(TensorDiff& pair, const DiffOptions& options) {
  if (pair.status == DiffStatus::ShapeDiffers && !is_readable_pair(pair)) {
    return;
  }
  require_values_to_compare(*pair.expected);
  require_values_to_compare(*pair.actual);
  const Tensor& expected = pair.expected->tensor;
  const Tensor& actual = pair.actual->tensor;
  if (pair.status == DiffStatus::ShapeDiffers) {
    pair.cause = cause_of_shape(expected, actual, tolerance_for_causes(expected, actual, options));
    pair.cause = pair.cause ? pair.cause : cause_behind_mask(pair, options);
    if (!pair.cause) {
      compare_shared_part(pair, options);
    }
    finish_work(expected.size_bytes());
    return;
  }
  Judgement judgement = judge_values(expected, actual, options, ProgressShare::Counted);
  Measurement& measurement = judgement.measurement;
  pair.compared_elements = kept_elements(pair);
  discount_hidden(pair, pair.compared_elements, judgement);
  pair.comparison = judgement.comparison;
  pair.error_norm = static_cast<double>(std::sqrt(measurement.sums.squared_error));
  if (!pair.comparison->passes) {
    pair.status = DiffStatus::Values;
    pair.cause = cause_of_values(expected, actual, tolerance_for_causes(expected, actual, options),
                                 measurement);
    pair.cause = pair.cause ? pair.cause : cause_behind_mask(pair, options);
    if (!pair.cause && judgement.gain) {
      pair.cause = verified_gain(expected, actual, *judgement.gain, options);
    }
    if (measurement.gains) {
      pair.gained = described_gains(*measurement.gains, measurement.sums);
    }
    pair.first_mismatches = std::move(measurement.first_mismatches);
    pair.largest = std::move(measurement.largest);
  } else if (!pair.comparison->is_equal && pair.status == DiffStatus::Equal) {
    pair.status = DiffStatus::Close;
  }
}

std::int64_t cost_of_pair(const TensorDiff& pair) {
  if (!is_readable_pair(pair)) {
    return 0;
  }
  const std::int64_t expected = pass_cost(pair.expected->tensor);
  const std::int64_t actual = pass_cost(pair.actual->tensor);
  return expected < 0 || actual < 0 ? std::min(expected, actual) : std::max(expected, actual);
}

std::vector<Error> compare_all_values(std::vector<TensorDiff>& pairs, const DiffOptions& options) {
  std::vector<std::int64_t> costs;
  std::int64_t total_bytes = 0;
  for (const TensorDiff& pair : pairs) {
    costs.push_back(cost_of_pair(pair));
    if (is_readable_pair(pair)) {
      total_bytes += std::min(pair.expected->tensor.size_bytes(), INT64_MAX - total_bytes);
    }
  }
  expect_work(total_bytes);
  std::vector<std::optional<Error>> failures(pairs.size());
  const auto announce = [&](std::size_t i, ReadPlan& plan) {
    if (is_readable_pair(pairs[i])) {
      prefetch(pairs[i].expected->tensor, pairs[i].actual->tensor, plan);
    }
  };
  parallel_passes(costs, announce, [&](std::size_t i) {
    if (!pairs[i].expected || !pairs[i].actual) {
      return;
    }
    try {
      compare_values(pairs[i], options);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      failures[i] = with_context(error, {}, pairs[i].name);
    }
  });
  std::vector<Error> errors;
  for (const std::optional<Error>& failure : failures) {
    if (failure) {
      errors.push_back(*failure);
    }
  }
  std::erase_if(pairs, [&](const TensorDiff& pair) {
    return failures[static_cast<std::size_t>(&pair - pairs.data())].has_value();
  });
  return errors;
}

}  // namespace

DiffStatus structural_status(const TensorDiff& pair) {
  if (!pair.expected || !pair.actual) {
    return pair.expected ? DiffStatus::Missing : DiffStatus::Extra;
  }
  if (pair.expected->tensor.shape() != pair.actual->tensor.shape()) {
    return DiffStatus::ShapeDiffers;
  }
  return dtypes_differ(pair) ? DiffStatus::DTypeDiffers : DiffStatus::Equal;
}

bool dtypes_differ(const TensorDiff& pair) {
  const auto states_dtype = [](const std::optional<NamedTensors::Entry>& side) {
    return side && side->tensor.provenance().dtype_basis == DTypeBasis::Stated;
  };
  return !pair.is_number && states_dtype(pair.expected) && states_dtype(pair.actual) &&
         pair.expected->tensor.dtype_name() != pair.actual->tensor.dtype_name();
}

bool is_frozen(const TensorDiff& pair) {
  return pair.is_expected_to_change && pair.comparison && pair.compared_elements > 0 &&
         (pair.comparison->passes || (pair.cause && std::holds_alternative<Rounded>(*pair.cause)));
}

bool verdict_on(const TensorDiff& pair, const DiffOptions& options) {
  const bool allows_dtype = options.ignore_dtype || options.allow_rounding;
  if (pair.is_expected_to_change && pair.comparison) {
    return !is_frozen(pair) && !pair.gained && (allows_dtype || !dtypes_differ(pair));
  }
  return pair.status >= (allows_dtype ? DiffStatus::DTypeDiffers : DiffStatus::Close);
}

std::vector<Error> judge_pairs(std::vector<TensorDiff>& pairs, const DiffOptions& options) {
  for (TensorDiff& pair : pairs) {
    pair.status = structural_status(pair);
    if (pair.status >= DiffStatus::Values) {
      pair.compared_elements = pair.expected->tensor.element_count();
    }
  }
  std::vector<Error> errors;
  if (!options.structure) {
    errors = compare_all_values(pairs, options);
  }
  for (TensorDiff& pair : pairs) {
    pair.passes = verdict_on(pair, options);
  }
  return errors;
}

Wide compared_elements(const std::vector<TensorDiff>& pairs) {
  Wide count = 0;
  for (const TensorDiff& pair : pairs) {
    count += pair.is_number ? 0 : static_cast<Wide>(pair.compared_elements);
  }
  return count;
}

std::optional<Error> unread_error(const DiffResult& result) {
  return unearned_pass(result.skipped, result.options.allow_skipped ? UnreadNumbers::Allowed
                                                                    : UnreadNumbers::PreventPass);
}

}  // namespace tenspect
