#pragma once

#include <string>
#include <vector>

namespace tenspect {

/// To `digits` significant digits, but with no exponent for the sake of a few more: "2303".
[[nodiscard]] std::string rounded_text(double value, int digits);

/// At least `fewest` significant digits, and enough for two of the step from `from` to `to`.
[[nodiscard]] int digits_to_tell_apart(double from, double to, int fewest);

/// Three significant digits, or as many more as it takes to tell each value from the next.
[[nodiscard]] std::vector<std::string> scale_labels(const std::vector<double>& values);

/// For values that rise in equal steps: with one number of decimals, so that they line up, unless
/// they are very large or very small.
[[nodiscard]] std::vector<std::string> even_scale_labels(const std::vector<double>& values);

}  // namespace tenspect
