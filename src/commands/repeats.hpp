#pragma once

#include "base/limits.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

// Broadcast and overlapping views let a few saved values stand for any number of elements.

inline constexpr Limit kRepeatLimit{"repeated elements printed or drawn", 10'000'000};

/// Keeps index 0 of each axis that has stride 0. Every value stays, in the same proportion.
[[nodiscard]] Layout without_broadcast(const Layout& layout);

/// Whether the view has more than `kRepeatLimit` elements beyond the positions that it spans.
[[nodiscard]] bool has_many_repeats(const Layout& layout);

/// Throws an `Error` that names the limit if the view `has_many_repeats`.
void require_few_repeats(const Layout& layout);

}  // namespace tenspect
