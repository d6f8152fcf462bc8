#pragma once

#include <cstdint>

namespace tenspect {

inline constexpr std::int64_t kGlyphWidthDots = 5;
/// Seven for a capital, and two more for the tail of a "g".
inline constexpr std::int64_t kGlyphHeightDots = 9;

/// Whether a character inks the dot at `x`, `y` from its top left. What is not printable ASCII
/// looks like "?".
[[nodiscard]] bool has_dot(char character, std::int64_t x, std::int64_t y);

}  // namespace tenspect
