#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "commands/heat_map.hpp"

namespace tenspect {

// The words and indices around a heat map, on a terminal and in a picture alike. All are ASCII.

/// An index over several axes is one flat number if it could be wider than this.
inline constexpr std::size_t kWidestSpelledIndex = 9;

/// "[8, 16]: axis 0 down, axis 1 across".
[[nodiscard]] std::string arrangement_text(const HeatMap& map);
/// "each cell is the largest magnitude in a block of 4 x 4".
[[nodiscard]] std::string cell_meaning_text(const HeatMap& map);

/// The index at which a row or a column of cells starts: "64", or over several axes "2,0,32".
[[nodiscard]] std::string row_label(const HeatMap& map, std::int64_t row);
[[nodiscard]] std::string column_label(const HeatMap& map, std::int64_t column);

[[nodiscard]] std::int64_t widest_row_label(const HeatMap& map);
[[nodiscard]] std::int64_t widest_column_label(const HeatMap& map);

/// How many cells apart labels stand, a power of two, if each needs `room` and a cell has `size`.
[[nodiscard]] std::int64_t label_step(std::int64_t size, std::int64_t room);

}  // namespace tenspect
