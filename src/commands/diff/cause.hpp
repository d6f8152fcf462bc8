#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "commands/diff/measure.hpp"

namespace tenspect {

// What happened to EXPECTED to give ACTUAL.

struct AxesPermuted {
  static constexpr std::string_view kKind = "axes_permuted";
  /// Axis `i` of ACTUAL is axis `axes[i]` of EXPECTED.
  std::vector<std::size_t> axes;
};

struct Reshaped {
  static constexpr std::string_view kKind = "reshaped";
};

struct Reordered {
  static constexpr std::string_view kKind = "reordered";
  std::size_t axis = 0;
  /// Where ACTUAL's first few slices lie in EXPECTED.
  Index first_sources;
};

struct Affine {
  static constexpr std::string_view kKind = "affine";
  double scale = 1;
  double shift = 0;
};

struct Rounded {
  static constexpr std::string_view kKind = "rounded";
  DType dtype;
};

struct NewNonFinite {
  static constexpr std::string_view kKind = "non_finite";
};

struct Region {
  static constexpr std::string_view kKind = "region";
  Box box;
};

struct Renamed {
  static constexpr std::string_view kKind = "renamed";
  std::string name;
};

using Cause =
    std::variant<AxesPermuted, Reshaped, Reordered, Affine, Rounded, NewNonFinite, Region, Renamed>;

[[nodiscard]] std::string_view kind_of(const Cause& cause);

// Each gives the simplest cause that holds on every element, within the tolerance.

/// For tensors of one shape that do not pass.
[[nodiscard]] std::optional<Cause> cause_of_values(const Tensor& expected, const Tensor& actual,
                                                   const Tolerance& tolerance,
                                                   const Measurement& measurement);

/// For tensors of different shapes.
[[nodiscard]] std::optional<Cause> cause_of_shape(const Tensor& expected, const Tensor& actual,
                                                  const Tolerance& tolerance);

}  // namespace tenspect
