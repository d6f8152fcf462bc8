#include <algorithm>
#include <cmath>
#include <limits>

#include "commands/diff/finders.hpp"
#include "commands/diff/predictions.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

/// As hardware rounds: what is too large becomes infinite, or NaN in a dtype with no infinity.
double rounded_to(DType dtype, double value) {
  if (!is_small_float(dtype)) {
    return dtype == DType::Float32 ? static_cast<float>(value) : value;
  }
  const double infinity = std::copysign(std::numeric_limits<double>::infinity(), value);
  for (const double candidate : {value, infinity}) {
    if (const std::optional<std::uint16_t> bits = encode_small_float(dtype, candidate)) {
      return decode_small_float(dtype, *bits);
    }
  }
  return std::numeric_limits<double>::quiet_NaN();
}

Tensor rounded_tensor(const Tensor& source, DType dtype) {
  // `Tensor::cast` is faster, but refuses a value that overflows.
  return mapped(source, [dtype](const Box&, std::span<double> values) {
    for (double& value : values) {
      value = rounded_to(dtype, value);
    }
  });
}

/// Whether rounding takes the expected value most of the way to the actual one.
bool rounding_fits(DType dtype, double expected, double actual) {
  const double predicted = rounded_to(dtype, expected);
  return predicted == actual || std::abs(actual - predicted) <= std::abs(actual - expected) / 2 ||
         (std::isnan(predicted) && std::isnan(actual));
}

bool one_rounding_explains(const Evidence& evidence, const Tensor& source, DType dtype) {
  if (evidence.sums().gained_non_finite > 0) {
    return evidence.is_explained_by(rounded_tensor(source, dtype));
  }
  try {
    return evidence.is_explained_by(source.cast(dtype));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    // A value overflows, and ACTUAL has no new infinity to show for it.
    return false;
  }
}

bool rounding_explains(const Evidence& evidence, DType dtype) {
  const Tensor& expected = evidence.expected();
  if (kind_of(dtype) == DTypeKind::Complex) {
    return evidence.sums().gained_non_finite == 0 &&
           one_rounding_explains(evidence, expected, dtype);
  }
  const double before = to_double(evidence.focus().expected);
  const double after = to_double(evidence.focus().actual);
  if (rounding_fits(dtype, before, after) && one_rounding_explains(evidence, expected, dtype)) {
    return true;
  }
  // PyTorch narrows a float64 by way of float32, which moves a few near-ties.
  return expected.dtype() == DType::Float64 && is_small_float(dtype) &&
         rounding_fits(dtype, rounded_to(DType::Float32, before), after) &&
         one_rounding_explains(evidence, rounded_tensor(expected, DType::Float32), dtype);
}

/// Whether ACTUAL is constant. Rounding to float8 can do that to small values, but a kernel that
/// wrote nothing is the likelier cause.
bool has_collapsed(const Evidence& evidence) {
  const PairSample& sample = evidence.finite_sample();
  return evidence.sums().gained_non_finite == 0 &&
         (evidence.sums().squared_actual == 0 ||
          (is_all_one_value(sample.actual) && !is_all_one_value(sample.expected)));
}

}  // namespace

std::optional<Cause> find_rounded(const Evidence& evidence) {
  const DType from = evidence.expected().dtype();
  const DType actual = evidence.actual().dtype();
  const bool is_complex = kind_of(from) == DTypeKind::Complex;
  if (evidence.sums().lost_non_finite > 0 ||
      is_complex != (kind_of(actual) == DTypeKind::Complex)) {
    return std::nullopt;
  }
  std::vector candidates{DType::BFloat16,      DType::Float16,    DType::Float32,
                         DType::Float8E4M3FN,  DType::Float8E5M2, DType::Float8E4M3FNUZ,
                         DType::Float8E5M2FNUZ};
  if (!is_complex && has_collapsed(evidence)) {
    candidates.clear();
  }
  if (is_complex) {
    candidates = {DType::Complex64, DType::Complex32};
  } else if (kind_of(actual) == DTypeKind::Float) {
    std::erase(candidates, actual);
    candidates.insert(candidates.begin(), actual);
  }
  for (const DType dtype : candidates) {
    if (dtype != from && rounding_explains(evidence, dtype)) {
      return Rounded{dtype};
    }
  }
  return std::nullopt;
}

}  // namespace tenspect
