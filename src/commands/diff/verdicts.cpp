#include "commands/diff/verdicts.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "commands/diff/finders.hpp"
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
    finish_work(expected.size_bytes());
    return;
  }
  Judgement judgement = judge_values(expected, actual, options, ProgressShare::Counted);
  Measurement& measurement = judgement.measurement;
  pair.comparison = judgement.comparison;
  if (!pair.comparison->passes) {
    pair.status = DiffStatus::Values;
    pair.cause = cause_of_values(expected, actual, tolerance_for_causes(expected, actual, options),
                                 measurement);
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

std::vector<Error> judge_pairs(std::vector<TensorDiff>& pairs, const DiffOptions& options) {
  for (TensorDiff& pair : pairs) {
    pair.status = structural_status(pair);
  }
  std::vector<Error> errors;
  if (!options.structure) {
    errors = compare_all_values(pairs, options);
  }
  const DiffStatus first_passing =
      options.ignore_dtype || options.allow_rounding ? DiffStatus::DTypeDiffers : DiffStatus::Close;
  for (TensorDiff& pair : pairs) {
    pair.passes = pair.status >= first_passing;
  }
  return errors;
}

bool would_pass(const TensorDiff& pair, const DiffOptions& options) {
  if (pair.status < DiffStatus::Values || (dtypes_differ(pair) && !options.ignore_dtype)) {
    return false;
  }
  if (!pair.comparison) {
    return true;
  }
  const Comparison& figures = *pair.comparison;
  if (options.max_rel_rmse) {
    return figures.non_finite_mismatches == 0 && figures.rel_rmse <= *options.max_rel_rmse;
  }
  return figures.passes || (figures.min_atol && *figures.min_atol <= options.atol);
}

std::optional<Error> unread_error(const DiffResult& result) {
  return unearned_pass(result.skipped, result.options.allow_skipped ? UnreadNumbers::Allowed
                                                                    : UnreadNumbers::PreventPass);
}

}  // namespace tenspect
