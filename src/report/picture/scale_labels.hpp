#pragma once

#include <string>
#include <vector>

namespace tenspect {

/// Three significant digits, or as many more as it takes to tell each value from the next.
[[nodiscard]] std::vector<std::string> scale_labels(const std::vector<double>& values);

}  // namespace tenspect
