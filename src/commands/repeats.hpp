#pragma once

#include "base/limits.hpp"
#include "layout/broadcast.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

// Broadcast and overlapping views let a few saved values stand for any number of elements.

inline constexpr Limit kRepeatLimit{"repeated elements printed or drawn", 10'000'000};

/// Whether the view has more than `kRepeatLimit` elements beyond the positions that it spans.
[[nodiscard]] bool has_many_repeats(const Layout& layout);

/// Throws an `Error` that names the limit if the view `has_many_repeats`.
void require_few_repeats(const Layout& layout);

}  // namespace tenspect
