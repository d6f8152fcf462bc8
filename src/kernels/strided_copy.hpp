#pragma once

#include <cstddef>

#include "tenspect/layout.hpp"

namespace tenspect {

/// Copies elements of `width_bytes` between two layouts of one shape in memory, on this thread.
/// It picks runs or cache-tiled transposes. `to` must not overlap itself or the source.
void copy_strided(std::size_t width_bytes, const std::byte* source, const Layout& from,
                  std::byte* destination, const Layout& to);

}  // namespace tenspect
