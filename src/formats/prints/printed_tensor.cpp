#include "formats/prints/printed_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "formats/pytorch/pickle_scalar.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"
#include "tensor/storage/stated_rounding.hpp"

namespace tenspect {
namespace {

/// One unit in the last place covers the rounding of the value before it was printed, and of the
/// printed digits after.
Rounding rounding_of_print(DType dtype, const std::vector<float>& steps) {
  const DType part = part_dtype(dtype);
  Rounding rounding{part == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                           : std::numeric_limits<float>::epsilon()};
  if (is_small_float(part)) {
    const auto above_one = static_cast<std::uint16_t>(encode_small_float(part, 1).value_or(0) + 1);
    rounding.relative = decode_small_float(part, above_one) - 1.0;
  }
  if (kind_of(dtype) == DTypeKind::Complex) {  // Half a step in each part.
    rounding.absolute = *std::ranges::max_element(steps) / std::sqrt(2.0);
  } else {
    rounding.steps = Tensor::from_values(DType::Float32, {std::ssize(steps)}, steps).handle().get();
  }
  return rounding;
}

}  // namespace

void DigitTally::add(std::string_view decimal, double nearest) {
  const std::size_t mark = std::min(decimal.find_first_of("eE"), decimal.size());
  const std::size_t point = std::min(decimal.find('.'), mark);
  const auto fraction = static_cast<std::int64_t>(mark - std::min(point + 1, mark));
  const bool has_exponent = mark < decimal.size();
  common_fraction_ = count_++ == 0 || common_fraction_ == fraction ? fraction : -1;
  has_trailing_zero_ |= fraction > 0 && decimal[mark - 1] == '0';
  is_dyadic_ &= !has_exponent && std::trunc(16 * nearest) == 16 * nearest;
  if (nearest == 0 && has_exponent) {
    return;
  }
  // The value is finite and not 0, so the exponent is no larger than the text is long.
  const std::int64_t decimals =
      fraction - (has_exponent ? to_integer(decimal.substr(mark + 1)).value_or(0) : 0);
  decimals_ = std::max(decimals_.value_or(decimals), decimals);
  if (nearest != 0) {
    const auto exponent = static_cast<std::int64_t>(std::floor(std::log10(std::abs(nearest))));
    significant_ = std::max(significant_, decimals + exponent + 1);
  }
}

bool DigitTally::looks_exact(Padding padding) const {
  constexpr std::int64_t kFewValues = 8;
  // One decimal is also how people write a float.
  const bool shows_format =
      common_fraction_ > 1 && (has_trailing_zero_ || padding == Padding::Always);
  return !decimals_ || (!shows_format && (is_dyadic_ || (significant_ < 3 && count_ < kFewValues)));
}

double DigitTally::step_at(double value) const {
  const double last_digit =
      std::floor(std::log10(std::abs(value))) + 1 - static_cast<double>(significant_);
  return std::pow(10.0, std::max(last_digit, -static_cast<double>(decimals_.value_or(0))));
}

void PrintedTensor::add_steps(const DigitTally& digits, Padding padding, double scale) {
  const bool is_exact = digits.looks_exact(padding);
  for (std::size_t i = steps.size(); i < values.size(); ++i) {
    const auto* const complex = std::get_if<Complex>(&values[i]);
    const double size = complex != nullptr
                            ? std::max(std::abs(complex->real), std::abs(complex->imag))
                            : to_double(values[i]);
    // The margin keeps a tie within half a step once that is a float32.
    const double step =
        is_exact || !std::isfinite(size) ? 0 : 1.000001 * scale * digits.step_at(size / scale);
    steps.push_back(static_cast<float>(std::min<double>(step, std::numeric_limits<float>::max())));
    // A mask's fill, the largest float32, may be rounded up when it is printed.
    constexpr double kLargest = std::numeric_limits<float>::max();
    if (dtype == DType::Float32 && std::abs(size) > kLargest && std::abs(size) - step < kLargest) {
      values[i] = std::copysign(kLargest, size);
    }
  }
}

TensorDescriptor describe_printed(const PrintedTensor& tensor) {
  TensorDescriptor descriptor = describe_numbers(tensor.values, tensor.shape);
  const Tensor parsed(descriptor.dtype, descriptor.layout,
                      Existing{saved_storage(descriptor.dtype, std::move(descriptor.bytes))});
  descriptor.bytes = {};
  descriptor.dtype = tensor.dtype.value_or(tensor.values.empty() ? DType::Float64 : parsed.dtype());
  descriptor.dtype_basis = tensor.dtype ? DTypeBasis::Stated : DTypeBasis::Inferred;
  descriptor.storage = parsed.cast(descriptor.dtype).handle().get();
  const DTypeKind kind = kind_of(descriptor.dtype);
  if ((kind == DTypeKind::Float || kind == DTypeKind::Complex) &&
      std::ranges::any_of(tensor.steps, [](float step) { return step > 0; })) {
    descriptor.storage = std::make_shared<StatedRounding>(
        descriptor.storage, rounding_of_print(descriptor.dtype, tensor.steps));
  }
  descriptor.device = tensor.device;
  if (!tensor.device.empty() && !lower_case(tensor.device).starts_with("cpu")) {
    descriptor.location = TensorLocation::Device;
  }
  return descriptor;
}

}  // namespace tenspect
