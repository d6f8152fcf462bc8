#pragma once

#include "commands/heat_map.hpp"
#include "report/style.hpp"

namespace tenspect {

/// The largest grid that `draw_heat_map` fits on a screen.
[[nodiscard]] GridSize terminal_grid(const Style& style);

/// Draws a caption, the cells with their indices, and the scale: in colour, or else in characters.
void draw_heat_map(const TextOutput& out, const HeatMap& map);

}  // namespace tenspect
