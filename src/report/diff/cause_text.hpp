#pragma once

#include <string>

#include "tenspect/diff.hpp"

namespace tenspect {

/// In NumPy's notation, such as ":, 61:64".
[[nodiscard]] std::string slice_text(const Region& region, const Shape& shape);

/// A printable phrase that completes "ACTUAL is ...". `shape` is EXPECTED's.
[[nodiscard]] std::string cause_text(const Cause& cause, const Shape& shape);

}  // namespace tenspect
