#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "io/source.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// Reads `count` elements from position `first` on.
using RunReader = std::function<void(std::int64_t first, std::int64_t count, std::byte* out)>;

/// Gathers `view` into `out`, row-major, from elements that can only be read in runs. It reads
/// what the view needs, and the gaps between its elements only where another read would cost more.
void gather_runs(const RunReader& read, Access access, std::size_t width_bytes, const Layout& view,
                 std::byte* out);

/// Calls `visit` with the first position and the length of spans that hold all of `view`, and no
/// gap longer than `most_gap` elements.
void for_each_span(const Layout& view, std::int64_t most_gap,
                   const std::function<void(std::int64_t first, std::int64_t count)>& visit);

}  // namespace tenspect
