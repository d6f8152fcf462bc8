#include "commands/diff/diff.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "commands/diff/find_renamed.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

bool is_readable_pair(const TensorPair& pair) {
  return pair.expected && pair.actual && pair.expected->tensor.unreadable_reason().empty() &&
         pair.actual->tensor.unreadable_reason().empty();
}

void require_values_to_compare(const NamedTensors::Entry& entry) {
  if (const std::string reason = entry.tensor.unreadable_reason(); !reason.empty()) {
    throw Error(fmt::format("cannot compare values: {} (add --structure, or --exclude it)", reason),
                entry.tensor.provenance().file, entry.id);
  }
}

/// From the headers alone.
DiffStatus structural_status(const TensorPair& pair) {
  if (!pair.expected || !pair.actual) {
    return pair.expected ? DiffStatus::Missing : DiffStatus::Extra;
  }
  const Tensor& expected = pair.expected->tensor;
  const Tensor& actual = pair.actual->tensor;
  if (expected.shape() != actual.shape()) {
    return DiffStatus::ShapeDiffers;
  }
  return expected.dtype_name() != actual.dtype_name() ? DiffStatus::DTypeDiffers
                                                      : DiffStatus::Equal;
}

void compare_values(TensorDiff& result, const Tolerance& tolerance) {
  if (result.status == DiffStatus::ShapeDiffers && !is_readable_pair(result.pair)) {
    return;
  }
  require_values_to_compare(*result.pair.expected);
  require_values_to_compare(*result.pair.actual);
  const Tensor& expected = result.pair.expected->tensor;
  const Tensor& actual = result.pair.actual->tensor;
  if (result.status == DiffStatus::ShapeDiffers) {
    result.cause = cause_of_shape(expected, actual, tolerance);
    finish_work(expected.size_bytes());
    return;
  }
  Measurement measurement = measure(expected, actual, tolerance, ProgressShare::Counted);
  result.comparison = summarise(measurement, expected.element_count(), tolerance);
  if (!result.comparison->passes) {
    result.status = DiffStatus::Values;
    result.cause = cause_of_values(expected, actual, tolerance, measurement);
    result.first_mismatches = std::move(measurement.first_mismatches);
    result.largest = std::move(measurement.largest);
  } else if (!result.comparison->is_equal && result.status == DiffStatus::Equal) {
    result.status = DiffStatus::Close;
  }
}

std::int64_t cost_of_pair(const TensorPair& pair) {
  if (!is_readable_pair(pair)) {
    return 0;
  }
  const std::int64_t expected = pass_cost(pair.expected->tensor);
  const std::int64_t actual = pass_cost(pair.actual->tensor);
  return expected < 0 || actual < 0 ? std::min(expected, actual) : std::max(expected, actual);
}

/// Moves the tensors that cannot be read to the errors.
void compare_all_values(DiffResult& result, const Tolerance& tolerance) {
  std::vector<TensorDiff>& tensors = result.tensors;
  std::vector<std::int64_t> costs;
  std::int64_t total_bytes = 0;
  for (const TensorDiff& tensor : tensors) {
    costs.push_back(cost_of_pair(tensor.pair));
    if (is_readable_pair(tensor.pair)) {
      total_bytes += std::min(tensor.pair.expected->tensor.size_bytes(), INT64_MAX - total_bytes);
    }
  }
  expect_work(total_bytes);
  std::vector<std::optional<Error>> errors(tensors.size());
  parallel_by_cost(costs, [&](std::size_t i) {
    if (!tensors[i].pair.expected || !tensors[i].pair.actual) {
      return;
    }
    try {
      compare_values(tensors[i], tolerance);
    } catch (const Error& error) {
      errors[i] = with_context(error, {}, tensors[i].pair.name);
    }
  });
  for (const std::optional<Error>& error : errors) {
    if (error) {
      result.errors.push_back(*error);
    }
  }
  std::erase_if(tensors, [&](const TensorDiff& tensor) {
    return errors[static_cast<std::size_t>(&tensor - tensors.data())].has_value();
  });
}

}  // namespace

std::string_view name_of(DiffStatus status) {
  constexpr std::array<std::string_view, 7> kNames{"missing", "extra", "shape", "values",
                                                   "dtype",   "close", "equal"};
  return kNames.at(static_cast<std::size_t>(status));
}

bool DiffResult::passes() const {
  return errors.empty() && std::all_of(tensors.begin(), tensors.end(),
                                       [](const TensorDiff& tensor) { return tensor.passes; });
}

DiffResult diff(const TensorFile& expected, const TensorFile& actual, const DiffOptions& options) {
  require_valid(options.tolerance);
  Pairing pairing = pair_tensors(expected, actual, options.pairing);
  DiffResult result;
  result.suggested_rename = std::move(pairing.suggested_rename);
  result.notes = std::move(pairing.notes);
  result.tensors.reserve(pairing.pairs.size());
  for (TensorPair& pair : pairing.pairs) {
    const DiffStatus status = structural_status(pair);
    result.tensors.push_back({std::move(pair), status});
  }
  if (options.depth == DiffDepth::Values) {
    compare_all_values(result, options.tolerance);
    find_renamed(result.tensors, options.tolerance);
  }
  const DiffStatus first_passing =
      options.dtypes == DTypeRule::Ignored ? DiffStatus::DTypeDiffers : DiffStatus::Close;
  for (TensorDiff& tensor : result.tensors) {
    tensor.passes = tensor.status >= first_passing;
  }
  return result;
}

const TensorDiff* tensor_to_draw(const DiffResult& result) {
  const auto rank = [](const TensorDiff& tensor) {
    if (!tensor.comparison || tensor.pair.expected->tensor.element_count() == 0) {
      return 0;
    }
    return !tensor.comparison->passes ? 3 : !tensor.comparison->is_equal ? 2 : 1;
  };
  const auto best = std::max_element(
      result.tensors.begin(), result.tensors.end(),
      [&](const TensorDiff& left, const TensorDiff& right) { return rank(left) < rank(right); });
  return best != result.tensors.end() && rank(*best) > 0 ? &*best : nullptr;
}

}  // namespace tenspect
