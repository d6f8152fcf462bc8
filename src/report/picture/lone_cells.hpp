#pragma once

#include <cstdint>
#include <vector>

#include "commands/heat_map.hpp"

namespace tenspect {

/// The places in `map.cells` that are few, odd and so easy to overlook: cells that are not finite,
/// cells far beyond all the others, and errors with none around them.
[[nodiscard]] std::vector<std::int64_t> lone_cells(const HeatMap& map);

}  // namespace tenspect
