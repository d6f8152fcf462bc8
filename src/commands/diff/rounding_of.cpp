#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "commands/diff/precision.hpp"
#include "commands/diff/predictions.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/diff/sample.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/block_rounding.hpp"

namespace tenspect {
namespace {

/// The most that any value shows. "%.4f" fixes the first, and "%.4g" the second.
struct PrintedDigits {
  std::int64_t decimals = 0;
  std::int64_t significant = 0;
};

/// Empty if the values look exact: whole numbers, or a few short ones such as 0.5 and 0.25, whose
/// trailing zeros may have been printed or never needed.
std::optional<PrintedDigits> printed_digits(const Tensor& tensor) {
  const std::vector<double> values = distinct_values(sample_of(tensor).values);
  PrintedDigits digits;
  for (const double value : values) {
    // The shortest text that gives the value, which is the printed one less its trailing zeros.
    const std::string text = fmt::format("{}", std::abs(value));
    const std::size_t mark = std::min(text.find('e'), text.size());
    const auto fraction = static_cast<std::int64_t>(mark - std::min(text.find('.'), mark - 1) - 1);
    const std::int64_t decimals =
        fraction - (mark < text.size() ? to_integer(text.substr(mark + 1)).value_or(0) : 0);
    if (value != 0) {
      const auto exponent = static_cast<std::int64_t>(std::floor(std::log10(std::abs(value))));
      digits = {std::max(digits.decimals, decimals),
                std::max(digits.significant, decimals + exponent + 1)};
    }
  }
  const bool is_dyadic = std::all_of(values.begin(), values.end(), [](double value) {
    return std::trunc(16 * value) == 16 * value;
  });
  constexpr std::size_t kFewValues = 8;
  return is_dyadic || (digits.significant < 3 && values.size() < kFewValues)
             ? std::nullopt
             : std::optional(digits);
}

Rounding printed_rounding(const Tensor& tensor) {
  Rounding rounding{last_place_of(DType::Float64).relative};
  if (const std::optional<PrintedDigits> digits = printed_digits(tensor)) {
    const std::shared_ptr<const Storage> storage = tensor.handle().get();
    const Tensor stored = tensor.with_layout(Layout::contiguous({storage->element_count()}));
    const auto to_steps = [shown = *digits](const Box&, std::span<double> values) {
      for (double& value : values) {
        const double last_digit =
            std::floor(std::log10(std::abs(value))) + 1 - static_cast<double>(shown.significant);
        // The margin keeps a tie within half a step once that is a float32.
        const double step =
            1.000001 * std::pow(10.0, std::max(last_digit, -static_cast<double>(shown.decimals)));
        value =
            std::isfinite(value) ? std::min<double>(step, std::numeric_limits<float>::max()) : 0;
      }
    };
    rounding.steps = mapped(stored, to_steps).cast(DType::Float32).handle().get();
  }
  return rounding;
}

}  // namespace

Rounding rounding_of(const Tensor& tensor) {
  if (std::optional<Rounding> stated = readable_storage(tensor).rounding()) {
    return *std::move(stated);
  }
  const DType dtype = tensor.dtype();
  if (kind_of(dtype) == DTypeKind::Quantised) {
    return block_rounding(tensor);
  }
  if (dtype == DType::Float64 && tensor.provenance().dtype_basis == DTypeBasis::Inferred &&
      tensor.element_count() > 0) {
    return printed_rounding(tensor);
  }
  const Precision unit = last_place_of(part_dtype(dtype));
  // Converters often truncate to bfloat16. Each part of a complex number has its own error.
  const double units = dtype == DType::BFloat16 || kind_of(dtype) == DTypeKind::Complex ? 1 : 0.5;
  return {units * unit.relative, units * unit.absolute};
}

std::optional<Tensor> steps_of(const Tensor& tensor, const Rounding& rounding) {
  return rounding.steps
             ? std::optional(Tensor(DType::Float32, tensor.layout(), Existing{rounding.steps}))
             : std::nullopt;
}

}  // namespace tenspect
