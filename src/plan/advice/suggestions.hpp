#pragma once

#include <optional>

#include "plan/graph/chain.hpp"

namespace tenspect {

// Each suggestion has been planned, and copies nothing.

/// The shape that keeps as many of `wanted`'s axes as a view of `from` can.
[[nodiscard]] Shape nearest_view(const Layout& from, const Shape& wanted, Rules rules);

/// Strides for the input's shape, positive and with no gaps, under which no step copies.
[[nodiscard]] std::optional<Strides> copy_free_input_strides(const Chain& chain);

}  // namespace tenspect
