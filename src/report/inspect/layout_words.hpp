#pragma once

#include <string>

#include "tenspect/layout.hpp"

namespace tenspect {

/// The order of the axes in storage, then whatever else is unusual: "row-major",
/// "channels-last", "column-major, with gaps", "row-major, broadcast along axis 0".
[[nodiscard]] std::string layout_words(const Layout& layout);

}  // namespace tenspect
