#pragma once

#include <string>
#include <string_view>

#include "commands/heat_map.hpp"

namespace tenspect {

/// The largest grid in which `write_heat_map_png` gives each cell several pixels.
inline constexpr GridSize kPngGrid{512, 512};

/// Throws `Error` unless `path` ends in ".png", so that a slip never replaces a tensor file.
/// `write_heat_map_png` checks it too; call this before a long pass.
void require_png_path(const std::string& path);

/// Writes the cells with a caption, their indices and the scale, under `title`: the tensor's name
/// as its file has it. The file appears whole or not at all.
void write_heat_map_png(const std::string& path, const HeatMap& map, std::string_view title = {});

}  // namespace tenspect
