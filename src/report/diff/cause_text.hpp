#pragma once

#include <string>

#include "tenspect/diff.hpp"

namespace tenspect {

/// In NumPy's notation, such as ":, 61:64".
[[nodiscard]] std::string slice_text(const Region& region, const Shape& shape);
/// The part that both sides have, such as ":50". `shape` is EXPECTED's.
[[nodiscard]] std::string slice_text(const Resized& resized, const Shape& shape);
/// That of `TensorDiff::shared`.
[[nodiscard]] std::string shared_slice_text(const TensorDiff& tensor);

/// Such as "gained 4 NaN, which fill row 2". Needs `TensorDiff::gained`.
[[nodiscard]] std::string gained_text(const TensorDiff& tensor);

/// A printable phrase that completes "ACTUAL is ...". `shape` is EXPECTED's.
[[nodiscard]] std::string cause_text(const Cause& cause, const Shape& shape);

}  // namespace tenspect
