#pragma once

#include <optional>
#include <span>

#include "plan/graph/chain.hpp"

namespace tenspect {

// Each suggestion has been planned, and copies nothing.

/// The shape that keeps as many of `wanted`'s axes as a view of `from` can.
[[nodiscard]] Shape nearest_view(const Layout& from, const Shape& wanted, Rules rules);

/// Whether other strides for their input would give `steps` other values, or make them invalid.
[[nodiscard]] bool are_tied_to_strides(std::span<const Step> steps);

/// Strides for the input's shape, positive and with no gaps, under which no step copies.
[[nodiscard]] std::optional<Strides> copy_free_input_strides(const Chain& chain);

}  // namespace tenspect
