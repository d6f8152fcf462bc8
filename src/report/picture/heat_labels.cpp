#include "report/picture/heat_labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::string axis_range_text(std::size_t first, std::size_t end) {
  return end - first == 1 ? fmt::format("axis {}", first)
                          : fmt::format("axes {}-{}", first, end - 1);
}

std::string spelled_index(std::int64_t flat, const Shape& extents) {
  std::vector<std::string> coordinates;
  for (const std::int64_t coordinate : unravel(flat, extents)) {
    coordinates.push_back(std::to_string(coordinate));
  }
  return joined(coordinates, ",");
}

std::string index_label(std::int64_t flat, const Shape& extents) {
  const bool fits =
      spelled_index(element_count_of(extents) - 1, extents).size() <= kWidestSpelledIndex;
  return fits ? spelled_index(flat, extents) : std::to_string(flat);
}

template <class LabelOf>
std::int64_t widest_label(const HeatMap& map, std::int64_t count, const LabelOf& label_of) {
  std::size_t widest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    widest = std::max(widest, label_of(map, i).size());
  }
  return static_cast<std::int64_t>(widest);
}

}  // namespace

std::string arrangement_text(const HeatMap& map) {
  const std::string shape = list_text(map.shape);
  if (map.row_axes > 0) {
    return fmt::format("{}: {} down, {} across", shape, axis_range_text(0, map.row_axes),
                       axis_range_text(map.row_axes, map.shape.size()));
  }
  return map.matrix.rows > 1
             ? fmt::format("{}: in rows of {}", shape, count_text(map.matrix.columns))
             : shape + ": in one row";
}

std::string cell_meaning_text(const HeatMap& map) {
  const bool is_value = map.quantity == HeatQuantity::Value;
  const std::string_view noun = is_value                              ? "value"
                                : map.quantity == HeatQuantity::Error ? "absolute error"
                                                                      : "magnitude";
  if (map.block == GridSize{}) {
    return fmt::format("each cell is one {}", noun);
  }
  return fmt::format("each cell is the {} {} in a block of {} x {}",
                     is_value ? "most extreme" : "largest", noun, count_text(map.block.rows),
                     count_text(map.block.columns));
}

std::string row_label(const HeatMap& map, std::int64_t row) {
  const std::int64_t first = row * map.block.rows;
  const auto split = map.shape.begin() + static_cast<std::ptrdiff_t>(map.row_axes);
  return map.row_axes == 0 ? std::to_string(first * map.matrix.columns)
                           : index_label(first, Shape(map.shape.begin(), split));
}

std::string column_label(const HeatMap& map, std::int64_t column) {
  const std::int64_t first = column * map.block.columns;
  const auto split = map.shape.begin() + static_cast<std::ptrdiff_t>(map.row_axes);
  return map.row_axes == 0 ? std::to_string(first)
                           : index_label(first, Shape(split, map.shape.end()));
}

std::int64_t widest_row_label(const HeatMap& map) {
  return widest_label(map, map.grid.rows, row_label);
}

std::int64_t widest_column_label(const HeatMap& map) {
  return widest_label(map, map.grid.columns, column_label);
}

std::int64_t label_step(std::int64_t size, std::int64_t room) {
  std::int64_t step = 1;
  while (step * size < room) {
    step *= 2;
  }
  return step;
}

}  // namespace tenspect
