#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Whose behaviour a plan follows where frameworks differ.
enum class Rules : std::uint8_t { Torch, NumPy, Burn };

/// The shape, strides and offset stay as they are.
struct NoChange {
  friend bool operator==(const NoChange&, const NoChange&) = default;
};

/// The result is a view of the same storage under `strides`.
struct UpdateStrides {
  Strides strides;
  friend bool operator==(const UpdateStrides&, const UpdateStrides&) = default;
};

/// The elements must be copied.
struct Recompute {
  friend bool operator==(const Recompute&, const Recompute&) = default;
};

/// The verdict on a reshape, or on any other step of a chain.
using ReshapeAction = std::variant<NoChange, UpdateStrides, Recompute>;

/// "NoChange", "UpdateStrides" or "Recompute".
[[nodiscard]] std::string_view name_of(const ReshapeAction& action);

/// Decides how `from` can take `shape` while keeping its elements in row-major order.
/// One extent may be -1, and is then inferred.
/// Returns `Recompute` only when no strides can express the result.
/// Throws `Error` if the element counts differ.
[[nodiscard]] ReshapeAction plan_reshape(const Layout& from, const Shape& shape);

}  // namespace tenspect
