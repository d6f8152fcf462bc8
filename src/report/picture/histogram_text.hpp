#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "commands/inspect/histogram.hpp"
#include "report/style.hpp"

namespace tenspect {

/// One bar a bin, with its range and count. A bin that is not empty always has a bar.
void draw_histogram(const TextOutput& out, const Histogram& histogram);

/// The summary's sketch on one line, one character a bin, with a dot for an empty one.
/// Equal values make one bin.
[[nodiscard]] std::string sketch_text(const FiniteSummary& summary);

/// One character as high as `share` (0 to 1), to an eighth; a dot only for 0.
[[nodiscard]] std::string_view level_text(double share);

/// A bar of `share` (0 to 1) of `columns`, to an eighth of a column; never empty above 0.
[[nodiscard]] std::string bar_text(double share, std::size_t columns);

/// "12.5%", and "<0.1%" for a share that is tiny but not 0.
[[nodiscard]] std::string percent_text(double share);

}  // namespace tenspect
