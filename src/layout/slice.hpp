#pragma once

#include <string_view>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Applies NumPy's basic indexing, with or without its brackets: "0, ..., 1::2, None", "[::-1]".
/// Throws `Error` on bad syntax or an index out of range.
[[nodiscard]] Layout apply_slice(const Layout& layout, std::string_view text);

}  // namespace tenspect
