#pragma once

#include <optional>

#include "tensor/passes/compare_pass.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// From its storage, its block type, its printed digits or its dtype. It reads a sample of text.
[[nodiscard]] Rounding rounding_of(const Tensor& tensor);

/// The steps of `rounding`, in the shape of its `tensor`.
[[nodiscard]] std::optional<Tensor> steps_of(const Tensor& tensor, const Rounding& rounding);

/// Whether one is more coarsely rounded than the other, or either is quantised.
[[nodiscard]] bool has_coarse_side(const Tensor& expected, const Tensor& actual);

struct Judgement {
  Measurement measurement;
  Comparison comparison;
  /// A scale that lies within a quantiser's noise, and is not its doing. Not verified as a cause.
  std::optional<Affine> gain{};
};

/// Compares every value of two tensors of one shape by the options' tolerance, and by their
/// rounding if that is allowed.
[[nodiscard]] Judgement judge_values(const Tensor& expected, const Tensor& actual,
                                     const DiffOptions& options,
                                     ProgressShare progress = ProgressShare::Uncounted);

/// What a cause must hold within: the options' tolerance, with room for rounding if that is
/// allowed.
[[nodiscard]] Tolerance tolerance_for_causes(const Tensor& expected, const Tensor& actual,
                                             const DiffOptions& options);

}  // namespace tenspect
