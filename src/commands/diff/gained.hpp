#pragma once

#include <functional>
#include <memory>

#include "tensor/passes/compare_pass.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// Where the new NaNs and infinities lie (null if there are none), in a pair of one shape that is
/// not empty. Takes one pass.
[[nodiscard]] std::shared_ptr<GainedNonFinite> locate_gained(const Tensor& expected,
                                                             const Tensor& actual);

/// Whether a large pair has new NaNs or infinities among its first values, as when they are all
/// over it. They are then best located by the pass that compares it.
[[nodiscard]] bool starts_with_gained(const Tensor& expected, const Tensor& actual);

/// As `locate_gained`, from the boxes that `pass` shows to its visitor, each once. `shape` has an
/// axis.
[[nodiscard]] std::shared_ptr<GainedNonFinite> locate_gained_during(
    const Shape& shape, const std::function<void(const BoxPairVisitor&)>& pass);

}  // namespace tenspect
