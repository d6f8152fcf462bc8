#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/check/rules.hpp"

namespace tenspect {

struct Violation {
  CheckRule rule;
  std::string message;
  /// For a rule on values: the first offender in row-major order.
  std::optional<Index> index;
};

/// Applies `finite`, `min` and `max` of each of `rules`, with one pass if all of them hold.
/// Complex numbers are bounded by magnitude. Throws `Error` if the values cannot be read.
[[nodiscard]] std::vector<Violation> check_values(const Tensor& tensor,
                                                  std::span<const CheckRules* const> rules);

/// `finite` for one of `TensorFile::numbers`, where only NaN fails: an infinite "best loss so far"
/// or bound is ordinary.
[[nodiscard]] std::optional<Violation> check_plain_numbers(const Tensor& numbers);

[[nodiscard]] std::string bound_text(const Scalar& bound);

}  // namespace tenspect
