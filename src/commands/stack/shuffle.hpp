#pragma once

#include <cstdint>
#include <span>

namespace tenspect {

/// Fisher-Yates from the last position down, on SplitMix64. The order for a seed is a promise to
/// users: it is the same on every platform and in every version.
void shuffle_with_seed(std::span<std::int64_t> order, std::uint64_t seed);

}  // namespace tenspect
