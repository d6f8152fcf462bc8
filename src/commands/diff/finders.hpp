#pragma once

#include <optional>
#include <span>

#include "commands/diff/evidence.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// The simplest cause for tensors of one shape that do not pass.
[[nodiscard]] std::optional<Cause> cause_of_values(const Tensor& expected, const Tensor& actual,
                                                   const Tolerance& tolerance,
                                                   const Measurement& measurement);

/// The simplest cause for tensors of different shapes.
[[nodiscard]] std::optional<Cause> cause_of_shape(const Tensor& expected, const Tensor& actual,
                                                  const Tolerance& tolerance);

/// Compares a pair of different shapes on the part that both have, if it grew or was cut. Gives it
/// `shared`, and the cause `Resized` if that part passes.
void compare_shared_part(TensorDiff& pair, const DiffOptions& options);

/// Gives the cause `Renamed` to each missing tensor that has none, if an extra one holds its
/// values. An extra tensor is used once. Only those with the closest samples are compared in full.
void find_renamed(std::span<TensorDiff> tensors, const Tolerance& tolerance);

// Those that `cause_of_values` tries. Each guesses from a few values, and verifies on all of them.

[[nodiscard]] std::optional<Cause> find_fill_changed(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_rounded(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_axes_permuted(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_reordered(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_stored_in_another_order(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_affine(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_region(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_slices_scaled(const Evidence& evidence);

}  // namespace tenspect
