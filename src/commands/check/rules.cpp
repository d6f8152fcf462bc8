#include "commands/check/rules.hpp"

#include <array>
#include <cmath>

#include "base/fail.hpp"
#include "commands/check/value_rules.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kOpaqueLabelPrefix = "opaque:";

}  // namespace

std::string_view name_of(CheckRule rule) {
  constexpr std::array<std::string_view, 9> kNames{
      "shape", "dtype", "contiguous", "location", "finite", "min", "max", "missing", "extra"};
  return kNames.at(static_cast<std::size_t>(rule));
}

std::string dtype_label(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.dtype() == DType::Opaque ? kOpaqueLabelPrefix : "",
                     tensor.dtype_name());
}

std::string parse_dtype_label(std::string_view text) {
  return std::string(text.starts_with(kOpaqueLabelPrefix) ? text : name_of(parse_dtype(text)));
}

void require_valid(const CheckRules& rules) {
  for (const std::optional<Scalar>& bound : {rules.min, rules.max}) {
    if (bound && std::isnan(to_double(*bound))) {
      fail("min and max cannot be NaN; the rule finite refuses NaNs");
    }
  }
  if (rules.min && rules.max && exact_value(*rules.min) > exact_value(*rules.max)) {
    fail("min {} is above max {}, so no value could pass", bound_text(*rules.min),
         bound_text(*rules.max));
  }
}

}  // namespace tenspect
