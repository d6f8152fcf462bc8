#include "commands/diff/narrowing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/predictions.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "layout/slice.hpp"
#include "layout/small_float.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

bool has_nan(DType dtype) {
  const DType part = part_dtype(dtype);
  return is_real_float(part) &&
         (!is_small_float(part) ||
          encode_small_float(part, std::numeric_limits<double>::quiet_NaN()));
}

/// NaN equals NaN and counts in no figure or cause, so it hides a place best. Zero serves where a
/// dtype has none.
bool hides_as_nan(const TensorDiff& pair) {
  return has_nan(pair.expected->tensor.dtype()) && has_nan(pair.actual->tensor.dtype());
}

/// One unpacked element.
std::vector<std::byte> filler_for(DType dtype, bool is_nan) {
  std::vector<std::byte> element(unpacked_width(dtype));
  if (is_nan) {
    const DType part = kind_of(dtype) == DTypeKind::Quantised ? DType::Float32 : part_dtype(dtype);
    const std::vector nan{std::numeric_limits<double>::quiet_NaN()};
    read_box(Tensor::from_values(DType::Float64, {}, nan).cast(part), {}, element.data());
  }
  return element;
}

void hide_values(TensorDiff& pair, const Tensor& expected_mask, const Tensor& actual_mask) {
  const bool is_nan = hides_as_nan(pair);
  Tensor& expected = pair.expected->tensor;
  Tensor& actual = pair.actual->tensor;
  expected = masked(expected, expected_mask, filler_for(expected.dtype(), is_nan));
  actual = masked(actual, actual_mask, filler_for(actual.dtype(), is_nan));
}

/// Empty unless the axes of `mask` are the leading ones of `shape`.
std::optional<Tensor> spread_over(const Tensor& mask, const Shape& shape) {
  if (mask.rank() > shape.size() ||
      !std::equal(mask.shape().begin(), mask.shape().end(), shape.begin())) {
    return std::nullopt;
  }
  Strides strides = mask.layout().strides();
  strides.resize(shape.size());
  return mask.with_layout({shape, std::move(strides), mask.layout().offset()});
}

std::int64_t count_kept(const Tensor& spread) {
  if (spread.element_count() == 0) {
    return 0;
  }
  Box once = whole_box(spread.shape());
  for (std::size_t axis = 0; axis < spread.rank(); ++axis) {
    once.extent[axis] = spread.layout().strides()[axis] == 0 ? 1 : once.extent[axis];
  }
  return (once.element_count() - statistics(part_of(spread, once)).zero_count) *
         (spread.element_count() / once.element_count());
}

void require_usable(const Tensor& mask) {
  const Statistics values =
      in_context(mask.provenance().file, {}, [&] { return statistics(mask); });
  if (values.zero_count == mask.element_count()) {
    throw Error("the mask is zero everywhere, so nothing would be compared",
                mask.provenance().file);
  }
  constexpr double kMildestFill = -100;  // Swin's.
  if (values.finite && to_double(values.finite->max) <= 0 &&
      (values.infinity_count > 0 || to_double(values.finite->min) <= kMildestFill)) {
    throw Error(
        "the mask looks additive, with 0 where a value counts, so only padding would be compared; "
        "give one that is 0 on the padding",
        mask.provenance().file);
  }
}

class Narrower {
 public:
  explicit Narrower(const DiffOptions& options) : slice_(options.slice), mask_(options.mask) {}

  void narrow(TensorDiff& pair) const {
    Tensor& expected = pair.expected->tensor;
    Tensor& actual = pair.actual->tensor;
    Narrowing narrowing{expected, actual};
    if (slice_ && !slice_both(expected, actual)) {
      return;
    }
    std::optional<Tensor> expected_mask = mask_for(narrowing.expected, expected);
    std::optional<Tensor> actual_mask = mask_for(narrowing.actual, actual);
    if (expected.shape() == actual.shape()) {
      // The slice may have cut off padding that only one side has.
      expected_mask = actual_mask = expected_mask ? expected_mask : actual_mask;
    }
    if (expected_mask && actual_mask && expected.unreadable_reason().empty() &&
        actual.unreadable_reason().empty()) {
      if (slice_ && expected.element_count() > 0 && count_kept(*expected_mask) == 0) {
        fail(ErrorKind::BadUsage, "the mask is zero on all of the slice, so nothing is compared");
      }
      hide_values(pair, *expected_mask, *actual_mask);
      narrowing.mask = std::move(expected_mask);
    }
    if (slice_ || narrowing.mask) {
      pair.narrowing = std::make_shared<Narrowing>(std::move(narrowing));
    }
  }

  /// The mask is sliced with a tensor that it fits whole, and else may fit the part.
  [[nodiscard]] std::optional<Tensor> mask_for(const Tensor& whole, const Tensor& part) const {
    if (!mask_) {
      return std::nullopt;
    }
    const std::optional<Tensor> spread = spread_over(*mask_, whole.shape());
    return spread && slice_ ? spread->with_layout(apply_slice(spread->layout(), *slice_))
                            : spread_over(*mask_, part.shape());
  }

 private:
  /// False if the slice fits one side only: their shapes differ, and so the pair fails as it is.
  bool slice_both(Tensor& expected, Tensor& actual) const {
    std::vector<Tensor> parts;
    std::optional<Error> misfit;
    for (const Tensor* side : {&expected, &actual}) {
      try {
        parts.push_back(side->with_layout(apply_slice(side->layout(), *slice_)));
      } catch (const Error& error) {
        misfit = misfit.value_or(error);
      }
    }
    const Hint hint{"{} picks the tensors to slice", {{"only", "GLOB"}}};
    if (parts.empty()) {
      fail(ErrorKind::BadUsage, hint, "cannot take the slice: {}", misfit->message());
    }
    if (misfit) {
      return false;
    }
    if (parts[0].element_count() == 0 && parts[1].element_count() == 0 &&
        std::max(expected.element_count(), actual.element_count()) > 0) {
      fail(ErrorKind::BadUsage, hint, "the slice leaves nothing of shape {} to compare",
           list_text(expected.shape()));
    }
    expected = parts[0];
    actual = parts[1];
    return true;
  }

  std::optional<std::string> slice_;
  std::optional<Tensor> mask_;
};

void account_for_mask(const std::vector<TensorDiff>& pairs, const Tensor& mask,
                      std::vector<std::string>& notes) {
  const auto fits = [&](const Tensor& side) { return spread_over(mask, side.shape()).has_value(); };
  std::vector<const TensorDiff*> unmasked;
  bool fits_any = false;
  for (const TensorDiff& pair : pairs) {
    if (pair.is_number) {
      continue;
    }
    // A tensor that it fits and does not mask has no partner of its shape, and so fails.
    if ((pair.narrowing && (fits(pair.narrowing->expected) || fits(pair.narrowing->actual))) ||
        (pair.expected && fits(pair.expected->tensor)) ||
        (pair.actual && fits(pair.actual->tensor))) {
      fits_any = true;
    } else if (pair.expected && pair.actual) {
      unmasked.push_back(&pair);
    }
  }
  if (unmasked.empty()) {
    return;
  }
  const std::string example = fmt::format("{} is {}", excerpt(unmasked.front()->name, 200),
                                          list_text(unmasked.front()->expected->tensor.shape()));
  if (!fits_any) {
    fail(ErrorKind::BadUsage, "the mask's shape {} is the leading axes of no pair: {}",
         list_text(mask.shape()), example);
  }
  notes.push_back(fmt::format("compared {} without the mask, whose shape is {}: {}",
                              count_text(std::ssize(unmasked), "tensor"), list_text(mask.shape()),
                              example));
}

}  // namespace

void narrow_pairs(std::vector<TensorDiff>& pairs, const DiffOptions& options,
                  std::vector<std::string>& notes) {
  if (!options.slice && !options.mask) {
    return;
  }
  if (options.mask) {
    require_usable(*options.mask);
  }
  const Narrower narrower(options);
  for (TensorDiff& pair : pairs) {
    if (pair.expected && pair.actual && !pair.is_number) {
      in_context({}, pair.name, [&] { narrower.narrow(pair); });
    }
  }
  if (options.mask) {
    account_for_mask(pairs, *options.mask, notes);
  }
}

bool is_reshaped_under_mask(const TensorDiff& pair, const DiffOptions& options) {
  TensorDiff trial{pair.name, pair.expected, pair.actual};
  Tensor& expected = trial.expected->tensor;
  Tensor& actual = trial.actual->tensor;
  if (!options.mask || options.slice || pair.narrowing ||
      expected.element_count() != actual.element_count() || expected.element_count() == 0) {
    return false;
  }
  const Shape shape = (spread_over(*options.mask, expected.shape()) ? expected : actual).shape();
  expected = expected.reshaped(shape);
  actual = actual.reshaped(shape);
  Narrower(options).narrow(trial);
  return trial.narrowing && agree_on_bulk(expected, actual) &&
         judge_values(expected, actual, options).comparison.passes;
}

TensorDiff part_of_pair(const TensorDiff& pair, const Box& in_expected, const Box& in_actual,
                        const DiffOptions& options) {
  const Tensor& expected = pair.expected->tensor;
  const Tensor& actual = pair.actual->tensor;
  TensorDiff part{pair.name, pair.expected, pair.actual};
  part.expected->tensor = part_of(expected, in_expected);
  part.actual->tensor = part_of(actual, in_actual);
  if (options.slice && !pair.narrowing) {
    return part;  // The slice fits only one side.
  }
  Narrowing whole = pair.narrowing ? *pair.narrowing : Narrowing{expected, actual};
  const Narrower narrower(options);
  if (whole.mask) {
    whole.mask = part_of(*whole.mask, in_expected);
  } else if (const std::optional<Tensor> first = narrower.mask_for(whole.expected, expected)) {
    whole.mask = part_of(*first, in_expected);
    hide_values(part, *whole.mask, *whole.mask);
  } else if (const std::optional<Tensor> second = narrower.mask_for(whole.actual, actual)) {
    whole.mask = part_of(*second, in_actual);
    hide_values(part, *whole.mask, *whole.mask);
  }
  part.narrowing = std::make_shared<Narrowing>(std::move(whole));
  return part;
}

std::int64_t kept_elements(const TensorDiff& pair) {
  return pair.narrowing && pair.narrowing->mask ? count_kept(*pair.narrowing->mask)
                                                : pair.expected->tensor.element_count();
}

void discount_hidden(const TensorDiff& pair, std::int64_t kept, Judgement& judgement) {
  const DifferenceSums& sums = judgement.measurement.sums;
  if (pair.narrowing && pair.narrowing->mask && sums.squared_error > 0 && !hides_as_nan(pair)) {
    const auto finite_pairs = static_cast<Wide>(kept - sums.non_finite_pairs);
    judgement.comparison.rmse = static_cast<double>(std::sqrt(sums.squared_error / finite_pairs));
  }
}

}  // namespace tenspect
