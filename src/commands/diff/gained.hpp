#pragma once

#include <memory>

#include "tenspect/diff.hpp"

namespace tenspect {

/// Where the new NaNs and infinities lie (null if there are none), in a pair of one shape that is
/// not empty. Takes one pass.
[[nodiscard]] std::shared_ptr<GainedNonFinite> locate_gained(const Tensor& expected,
                                                             const Tensor& actual);

}  // namespace tenspect
