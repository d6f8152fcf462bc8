#pragma once

#include <optional>

#include "tenspect/diff.hpp"

namespace tenspect {

/// Where the new NaNs and infinities lie, if there are any, in a pair of one shape that is not
/// empty. Takes one pass.
[[nodiscard]] std::optional<GainedNonFinite> locate_gained(const Tensor& expected,
                                                           const Tensor& actual);

}  // namespace tenspect
