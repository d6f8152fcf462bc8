#include "report/picture/heat_map_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "report/picture/heat_scale.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kHeatLines = 24;
constexpr std::int64_t kHeatIndexColumns = 12;
constexpr std::int64_t kWidestHeatCell = 4;
constexpr std::size_t kHeatLegendColumns = 30;

constexpr auto kRisingShades = std::to_array<std::string_view>({" ", "·", "░", "▒", "▓", "█"});
/// Bars are negative and crosses positive, with more ink for more magnitude.
constexpr auto kDivergingShades =
    std::to_array<std::string_view>({"≡", "=", "-", "·", "+", "*", "#"});

std::string repeated_glyph(std::string_view glyph, std::int64_t count) {
  std::string text;
  for (std::int64_t i = 0; i < count; ++i) {
    text += glyph;
  }
  return text;
}

std::string_view shade_at(const HeatScale& scale, double place) {
  const auto shades = scale.spacing() == Spacing::Diverging
                          ? std::span<const std::string_view>(kDivergingShades)
                          : std::span<const std::string_view>(kRisingShades);
  const auto level = static_cast<std::size_t>(place * static_cast<double>(shades.size()));
  return shades[std::min(level, shades.size() - 1)];
}

/// The nearest of the 256 colours that every colour terminal has.
int terminal_colour(Rgb colour) {
  static constexpr std::array kCube{0, 95, 135, 175, 215, 255};
  const auto level_of = [](int channel) {
    return channel < 48 ? 0 : std::max(1, (channel - 35) / 40);
  };
  const auto distance = [&](int red, int green, int blue) {
    return std::abs(red - colour.red) + std::abs(green - colour.green) +
           std::abs(blue - colour.blue);
  };
  const int red = level_of(colour.red);
  const int green = level_of(colour.green);
  const int blue = level_of(colour.blue);
  const int grey_step = std::clamp(((colour.red + colour.green + colour.blue) / 3 - 3) / 10, 0, 23);
  const int grey = 8 + 10 * grey_step;
  // Of the greys only the darkest and lightest are used: others would break the run of hues.
  const bool is_grey = (grey < 30 || grey > 220) &&
                       distance(grey, grey, grey) < distance(kCube[red], kCube[green], kCube[blue]);
  return is_grey ? 232 + grey_step : 16 + 36 * red + 6 * green + blue;
}

std::string coloured_glyphs(std::string_view glyphs, Rgb ink, std::optional<Rgb> paper = {}) {
  const std::string background = paper ? fmt::format(";48;5;{}", terminal_colour(*paper)) : "";
  return fmt::format("\x1b[38;5;{}{}m{}\x1b[0m", terminal_colour(ink), background, glyphs);
}

std::string axis_range_text(std::size_t first, std::size_t end) {
  return end - first == 1 ? fmt::format("axis {}", first)
                          : fmt::format("axes {}-{}", first, end - 1);
}

std::string arrangement_text(const HeatMap& map) {
  if (map.row_axes > 0) {
    return fmt::format("{} down, {} across", axis_range_text(0, map.row_axes),
                       axis_range_text(map.row_axes, map.shape.size()));
  }
  return map.matrix.rows > 1 ? fmt::format("in rows of {}", count_text(map.matrix.columns))
                             : "in one row";
}

std::string cell_meaning_text(const HeatMap& map) {
  const bool is_value = map.quantity == HeatQuantity::Value;
  const std::string_view noun = is_value                              ? "value"
                                : map.quantity == HeatQuantity::Error ? "absolute error"
                                                                      : "magnitude";
  if (map.block == GridSize{}) {
    return fmt::format("each cell is one {}", noun);
  }
  return fmt::format("each cell is the {} {} in a block of {} × {}",
                     is_value ? "most extreme" : "largest", noun, count_text(map.block.rows),
                     count_text(map.block.columns));
}

class HeatMapDrawing {
 public:
  HeatMapDrawing(const TextOutput& out, const HeatMap& map)
      : out_(out),
        map_(map),
        scale_(map),
        cell_columns_(std::clamp<std::int64_t>(terminal_grid(out.style).columns / map.grid.columns,
                                               1, kWidestHeatCell)),
        rows_per_line_(out.style.has_colour && (map.grid.rows > kHeatLines || cell_columns_ == 1) &&
                               map.grid.rows > 1
                           ? 2
                           : 1),
        index_width_(row_index_text(map.grid.rows - 1).size()) {}

  void draw() const {
    out_.line(fmt::format("{}: {}", list_text(map_.shape), arrangement_text(map_)));
    out_.line(faint(cell_meaning_text(map_)));
    const std::string margin(index_width_ + 1, ' ');
    const std::string rule = repeated_glyph("─", map_.grid.columns * cell_columns_);
    out_.line(margin + " " + faint(column_indices()));
    out_.line(margin + faint("┌" + rule + "┐"));
    for (std::int64_t row = 0; row < map_.grid.rows; row += rows_per_line_) {
      std::string line = faint(fmt::format("{:>{}} │", row_index_text(row), index_width_));
      for (std::int64_t column = 0; column < map_.grid.columns; ++column) {
        line += cell_glyphs(row, column);
      }
      out_.line(line + faint("│"));
    }
    out_.line(margin + faint("└" + rule + "┘"));
    draw_legend(margin + " ");
  }

 private:
  [[nodiscard]] std::string faint(std::string_view text) const {
    return out_.style.painted(Tone::Faint, text);
  }

  [[nodiscard]] std::string row_index_text(std::int64_t row) const {
    return std::to_string(first_index_of_row(map_, row));
  }

  [[nodiscard]] std::string column_indices() const {
    const auto label_width = std::ssize(std::to_string(map_.matrix.columns - 1));
    std::int64_t step = 1;
    while (step * cell_columns_ < label_width + 2) {
      step *= 2;
    }
    std::string line;
    for (std::int64_t column = 0; column < map_.grid.columns; column += step) {
      const std::string label = std::to_string(column * map_.block.columns);
      if (column * cell_columns_ + std::ssize(label) <= map_.grid.columns * cell_columns_ + 1) {
        line.resize(column * cell_columns_, ' ');
        line += label;
      }
    }
    return line;
  }

  [[nodiscard]] std::optional<double> cell_at(std::int64_t row, std::int64_t column) const {
    const std::int64_t place = row * map_.grid.columns + column;
    return place < std::ssize(map_.cells) ? std::optional(map_.cells[place]) : std::nullopt;
  }

  [[nodiscard]] std::string non_finite_glyphs(double cell, std::int64_t count) const {
    const std::string letters = repeated_glyph(std::isnan(cell) ? "N" : "I", count);
    return out_.style.has_colour ? coloured_glyphs(letters, {}, scale_.colour_of(cell)) : letters;
  }

  [[nodiscard]] std::string cell_glyphs(std::int64_t row, std::int64_t column) const {
    const std::optional<double> upper = cell_at(row, column);
    const std::optional<double> lower = cell_at(row + rows_per_line_ - 1, column);
    if (!upper) {
      return repeated_glyph(" ", cell_columns_);
    }
    if (rows_per_line_ == 1 && !std::isfinite(*upper)) {
      return non_finite_glyphs(*upper, cell_columns_);
    }
    if (!out_.style.has_colour) {
      return repeated_glyph(shade_at(scale_, scale_.place_of(*upper)), cell_columns_);
    }
    return coloured_glyphs(repeated_glyph("▀", cell_columns_), scale_.colour_of(*upper),
                           lower ? std::optional(scale_.colour_of(*lower)) : std::nullopt);
  }

  [[nodiscard]] std::string scale_glyph(double place) const {
    return out_.style.has_colour ? coloured_glyphs("█", scale_.colour_at(place))
                                 : std::string(shade_at(scale_, place));
  }

  void draw_legend(const std::string& margin) const {
    const std::vector<std::string> labels = scale_.labels();
    std::vector<std::string> keys;
    std::string ticks;
    if (labels.size() == 1) {
      keys.push_back(fmt::format("[{}] {}", scale_glyph(scale_.flat_place()), labels.front()));
    } else if (!labels.empty()) {
      std::string bar;
      for (std::size_t i = 0; i < kHeatLegendColumns; ++i) {
        bar += scale_glyph((static_cast<double>(i) + 0.5) / kHeatLegendColumns);
      }
      keys.push_back(bar + (scale_.spacing() == Spacing::Logarithmic ? "  log scale" : ""));
      ticks = labels[0] + ' ';
      ticks.resize(std::max(ticks.size(), (kHeatLegendColumns - labels[1].size()) / 2), ' ');
      ticks += labels[1] + ' ';
      ticks.resize(std::max(ticks.size(), kHeatLegendColumns - labels[2].size()), ' ');
      ticks += labels[2];
    }
    if (scale_.has_nan()) {
      keys.push_back(non_finite_glyphs(NAN, 1) + " NaN");
    }
    if (scale_.has_infinity()) {
      keys.push_back(non_finite_glyphs(INFINITY, 1) + " infinity");
    }
    out_.line(margin + joined(keys, "  "));
    if (!ticks.empty()) {
      out_.line(margin + ticks);
    }
  }

  const TextOutput& out_;
  const HeatMap& map_;
  HeatScale scale_;
  std::int64_t cell_columns_;
  /// Colour fits two cells in one character.
  std::int64_t rows_per_line_;
  std::size_t index_width_;
};

}  // namespace

GridSize terminal_grid(const Style& style) {
  const std::int64_t columns = static_cast<std::int64_t>(style.columns) - kHeatIndexColumns;
  return {style.has_colour ? 2 * kHeatLines : kHeatLines,
          std::clamp<std::int64_t>(columns, 8, 256)};
}

void draw_heat_map(const TextOutput& out, const HeatMap& map) { HeatMapDrawing(out, map).draw(); }

}  // namespace tenspect
