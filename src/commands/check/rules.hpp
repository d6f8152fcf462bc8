#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "commands/check/shape_pattern.hpp"
#include "tenspect/check.hpp"

namespace tenspect {

/// What a tensor must satisfy.
struct CheckRules {
  std::optional<ShapePattern> shape;
  /// As `dtype_label` spells it.
  std::optional<std::string> dtype;
  bool is_contiguous = false;
  std::optional<TensorLocation> location;
  bool is_finite = false;
  std::optional<Scalar> min;
  std::optional<Scalar> max;

  [[nodiscard]] bool needs_values() const { return is_finite || min || max; }
  [[nodiscard]] bool empty() const {
    return !shape && !dtype && !is_contiguous && !location && !needs_values();
  }
};

/// The dtype's name; for one that is never decoded, "opaque:" and the file's name for it.
[[nodiscard]] std::string dtype_label(const Tensor& tensor);
/// The label of a dtype in any usual spelling. Throws `Error` on an unknown one.
[[nodiscard]] std::string parse_dtype_label(std::string_view text);

/// Throws `Error` if a bound is NaN, or `min` is above `max`.
void require_valid(const CheckRules& rules);

}  // namespace tenspect
