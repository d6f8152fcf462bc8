#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenspect {

/// Whole vectors of bytes on every target. One block in 25 has a doubtful value by chance.
inline constexpr std::size_t kEvenBinsBlock = 2048;

/// Adds a block of floats or doubles, whose finite ones lie from `low` to `high`, to the `counts`
/// of up to 255 equal bins. It finds bins by arithmetic, so it adds nothing and returns false if a
/// value is not finite, or is so near the end of a bin that rounding could decide.
template <class Float>
[[nodiscard]] bool count_in_even_bins(const Float* block, Float low, Float high,
                                      std::span<std::int64_t> counts);

}  // namespace tenspect
