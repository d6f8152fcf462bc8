#pragma once

#include <span>

#include "tenspect/file.hpp"

namespace tenspect {

/// An export is skipped without a comparison of its values, so equal models do not make equal
/// exports. Marks each of `actual` as unread numbers if its namesake has other bytes.
void mark_unlike_copies(std::span<const Skipped> expected, std::span<Skipped> actual);

}  // namespace tenspect
