#include "commands/diff/precision.hpp"

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

/// Counts, pixels and quarters fit a narrow float without having been rounded to it.
bool seems_exact(std::span<const double> sample) {
  return std::all_of(sample.begin(), sample.end(),
                     [](double value) { return std::trunc(4 * value) == 4 * value; });
}

/// A model in half precision is often dumped as float32.
DType last_rounded_to(const Tensor& tensor, std::span<const double> sample) {
  // A few values that someone typed, such as 0.125, may all fit by chance.
  constexpr std::size_t kFewestTellingValues = 16;
  const DType dtype = part_dtype(tensor.dtype());
  if ((dtype != DType::Float32 && dtype != DType::Float64) ||
      sample.size() < kFewestTellingValues || seems_exact(sample)) {
    return dtype;
  }
  for (const DType half : {DType::BFloat16, DType::Float16}) {
    if (std::all_of(sample.begin(), sample.end(), [&](double value) {
          const std::optional<std::uint16_t> bits = encode_small_float(half, value);
          return bits && decode_small_float(half, *bits) == value;
        })) {
      return half;
    }
  }
  return dtype;
}

Precision precision_as(DType dtype, const Tensor& tensor, std::span<const double> sample) {
  if (is_small_float(dtype)) {
    return last_place_of(dtype);
  }
  // Float64 dumps, and numbers written as text, often come from float32 arithmetic.
  const auto is_float = [](double value) { return static_cast<float>(value) == value; };
  const bool holds_floats = dtype == DType::Float64 && !seems_exact(sample) &&
                            (tensor.provenance().dtype_basis == DTypeBasis::Inferred ||
                             std::all_of(sample.begin(), sample.end(), is_float));
  // These two are what programs compute in, so each step of a formula rounds to them: its
  // constants, product and sum in float32, and our own prediction's too in float64.
  if (holds_floats || value_type_of(dtype) == ValueType::Float32) {
    return {2 * std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::denorm_min()};
  }
  return {4 * std::numeric_limits<double>::epsilon(), 0};
}

}  // namespace

Precision last_place_of(DType dtype) {
  if (is_small_float(dtype)) {
    const auto above_one = static_cast<std::uint16_t>(encode_small_float(dtype, 1).value_or(0) + 1);
    return {decode_small_float(dtype, above_one) - 1.0, decode_small_float(dtype, 1)};
  }
  if (dtype == DType::Float32) {
    return {std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::denorm_min()};
  }
  return {dtype == DType::Float64 ? std::numeric_limits<double>::epsilon() : 0, 0};
}

PairPrecision precision_of(const Tensor& expected, const Tensor& actual, const PairSample& sample) {
  PairPrecision precision;
  precision.actual = precision_as(last_rounded_to(actual, sample.actual), actual, sample.actual);
  if (!seems_exact(sample.expected)) {
    precision.expected = precision_as(part_dtype(expected.dtype()), expected, sample.expected);
  }
  if (is_real_float(expected.dtype()) && is_integer(actual.dtype())) {
    // Half a step, and a tenth for the error of a fitted line.
    precision.actual.absolute = 0.6;
  }
  return precision;
}

Tolerance widened_by(Tolerance tolerance, Precision rounding, Wide rms) {
  tolerance.rtol += rounding.relative;
  tolerance.atol += rounding.absolute;
  if (tolerance.max_rel_rmse && rms > 0) {
    // An error spread evenly over one step has an rms of 1 / sqrt(12) steps; two have 0.41.
    *tolerance.max_rel_rmse +=
        0.41 * rounding.relative + static_cast<double>(rounding.absolute / rms);
  }
  return tolerance;
}

}  // namespace tenspect
