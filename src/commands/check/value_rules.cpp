#include "commands/check/value_rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/reading.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

/// `min` or `max`, as it applies to one dtype.
class ValueBound {
 public:
  ValueBound(CheckRule rule, const Scalar& bound, DType dtype)
      : is_min_(rule == CheckRule::Min), limit_(exact_value(bound)) {
    // Float32 values that were clamped to 0.1 lie just above it, and print as 0.1.
    const double typed = to_double(bound);
    const double rounded = static_cast<float>(typed);
    if (dtype == DType::Float32 && std::isfinite(rounded) && admits(typed) && !admits(rounded) &&
        shortest_decimal(dtype, rounded) == typed) {
      limit_ = rounded;
    }
  }

  /// Never a NaN.
  [[nodiscard]] bool admits(Wide value) const {
    return is_min_ ? value >= limit_ : value <= limit_;
  }

  [[nodiscard]] std::optional<std::size_t> first_refused(DType dtype,
                                                         std::span<const std::byte> run) const {
    const std::size_t width = unpacked_width(dtype);
    const std::size_t count = run.size() / width;
    std::array<double, 1024> values{};
    for (std::size_t start = 0; start < count; start += values.size()) {
      const std::span<double> piece =
          std::span(values).first(std::min(values.size(), count - start));
      decode(dtype, run.data() + start * width, piece);
      for (std::size_t i = 0; i < piece.size(); ++i) {
        const bool may_be_rounded = std::abs(piece[i]) >= 0x1p53 && is_integer(dtype);
        if (!admits(may_be_rounded ? exact_value(decode_scalar(dtype, &run[(start + i) * width]))
                                   : piece[i])) {
          return start + i;
        }
      }
    }
    return std::nullopt;
  }

 private:
  bool is_min_;
  Wide limit_;
};

std::optional<Violation> check_finite(const Tensor& tensor, const Statistics& summary) {
  std::vector<std::string> counts;
  if (summary.nan_count > 0) {
    counts.push_back(count_text(summary.nan_count, "NaN"));
  }
  if (summary.infinity_count > 0) {
    counts.push_back(count_text(summary.infinity_count, "infinite value"));
  }
  const std::optional<Index> index = counts.empty() ? std::nullopt : find_first_non_finite(tensor);
  if (!index) {
    return std::nullopt;
  }
  return Violation{CheckRule::Finite,
                   fmt::format("{} at {} is not finite ({} in all)",
                               scalar_text(tensor.dtype(), tensor.at(*index)), list_text(*index),
                               joined(counts, " and ")),
                   index};
}

/// In its dtype's fewest digits, unless those would seem to be within the bound.
std::string offender_text(DType dtype, const Scalar& value, const ValueBound& bound) {
  const auto* const number = std::get_if<double>(&value);
  const bool seems_fine =
      number != nullptr && std::isfinite(*number) && bound.admits(shortest_decimal(dtype, *number));
  return scalar_text(seems_fine ? DType::Float64 : dtype, value);
}

std::optional<Violation> check_bound(const Tensor& tensor, const Statistics& summary,
                                     CheckRule rule, const Scalar& limit) {
  const ValueBound bound(rule, limit, tensor.dtype());
  const bool is_min = rule == CheckRule::Min;
  const Scalar* const extreme = !summary.finite ? nullptr
                                : is_min        ? &summary.finite->min
                                                : &summary.finite->max;
  const bool extreme_fails = extreme != nullptr && !bound.admits(exact_value(*extreme));
  if (!extreme_fails && summary.nan_count == 0 && summary.infinity_count == 0) {
    return std::nullopt;
  }
  const std::optional<Index> index = find_first(tensor, [&](std::span<const std::byte> run) {
    return bound.first_refused(tensor.dtype(), run);
  });
  if (!index) {
    return std::nullopt;
  }
  const Scalar value = tensor.at(*index);
  const char* const relation = std::isnan(to_double(value)) ? "fails"
                               : is_min                     ? "is below"
                                                            : "is above";
  std::string message =
      fmt::format("{} at {} {} the {} {}", offender_text(tensor.dtype(), value, bound),
                  list_text(*index), relation, is_min ? "minimum" : "maximum", bound_text(limit));
  if (extreme_fails && exact_value(*extreme) != exact_value(value)) {
    const DType dtype =
        kind_of(tensor.dtype()) == DTypeKind::Complex ? DType::Float64 : tensor.dtype();
    message += fmt::format(" (finite values reach {})", offender_text(dtype, *extreme, bound));
  }
  return Violation{rule, std::move(message), index};
}

}  // namespace

std::vector<Violation> check_values(const Tensor& tensor,
                                    std::span<const CheckRules* const> rules) {
  if (const std::string reason = tensor.unreadable_reason(); !reason.empty()) {
    fail(ErrorKind::Unsupported,
         Hint{"drop the rules on values, or leave it out with {}", {{"exclude", ""}}},
         "cannot check values: {}", reason);
  }
  const Statistics summary = statistics(tensor);
  std::vector<Violation> violations;
  const auto keep = [&](std::optional<Violation> violation) {
    if (violation) {
      violations.push_back(std::move(*violation));
    }
  };
  if (std::any_of(rules.begin(), rules.end(),
                  [](const CheckRules* set) { return set->is_finite; })) {
    keep(check_finite(tensor, summary));
  }
  for (const CheckRules* set : rules) {
    if (set->min) {
      keep(check_bound(tensor, summary, CheckRule::Min, *set->min));
    }
    if (set->max) {
      keep(check_bound(tensor, summary, CheckRule::Max, *set->max));
    }
  }
  return violations;
}

std::optional<Violation> check_plain_numbers(const Tensor& numbers) {
  const ValueBound any_number(CheckRule::Min, -HUGE_VAL, numbers.dtype());
  const std::optional<Index> index = find_first(numbers, [&](std::span<const std::byte> run) {
    return any_number.first_refused(numbers.dtype(), run);
  });
  if (!index) {
    return std::nullopt;
  }
  return Violation{CheckRule::Finite,
                   index->empty() ? "the number is NaN"
                                  : fmt::format("the number at {} is NaN", list_text(*index)),
                   index};
}

std::string bound_text(const Scalar& bound) {
  return std::holds_alternative<double>(bound) ? scalar_text(DType::Float64, bound)
                                               : fmt::format("{:.0f}", exact_value(bound));
}

}  // namespace tenspect
