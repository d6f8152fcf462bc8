#include "report/picture/heat_map_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "report/picture/heat_labels.hpp"
#include "report/picture/heat_scale.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kHeatLines = 24;
/// The row labels and the frame.
constexpr auto kHeatMarginColumns = static_cast<std::int64_t>(kWidestSpelledIndex) + 3;
/// Piped pictures are often read in a pager.
constexpr std::int64_t kPipedHeatColumns = 80;
constexpr std::int64_t kWidestHeatCell = 4;
constexpr std::int64_t kHeatLegendColumns = 48;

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

// From the 256 colours that every colour terminal has. The nearest of them to a picture's colours
// would not rise evenly.
constexpr auto kRisingInks =
    std::to_array({232, 17, 18, 54, 55, 91, 126, 162, 197, 203, 208, 214, 220, 221, 228, 230});
constexpr auto kDivergingInks =
    std::to_array({18, 20, 26, 33, 75, 117, 153, 255, 224, 217, 210, 203, 160, 124, 88});
constexpr int kNanInk = 40;
constexpr int kInfinityInk = 51;
constexpr int kBlackInk = 16;

/// The one of `steps` that holds `place`, which is from 0 to 1.
template <class Steps>
auto step_at(const Steps& steps, double place) {
  const auto step = static_cast<std::size_t>(place * static_cast<double>(steps.size()));
  return steps[std::min(step, steps.size() - 1)];
}

std::string_view shade_at(const HeatScale& scale, double place) {
  return scale.is_diverging() ? step_at(kDivergingShades, place) : step_at(kRisingShades, place);
}

int ink_at(const HeatScale& scale, double place) {
  return scale.is_diverging() ? step_at(kDivergingInks, place) : step_at(kRisingInks, place);
}

int ink_of(const HeatScale& scale, double cell) {
  if (std::isfinite(cell)) {
    return ink_at(scale, scale.place_of(cell));
  }
  return std::isnan(cell) ? kNanInk : kInfinityInk;
}

std::string coloured_glyphs(std::string_view glyphs, int ink, std::optional<int> paper = {}) {
  const std::string background = paper ? fmt::format(";48;5;{}", *paper) : "";
  return fmt::format("\x1b[38;5;{}{}m{}\x1b[0m", ink, background, glyphs);
}

/// Few columns get wide cells, unless that would stretch pooled rows out of shape.
std::int64_t heat_cell_columns(const HeatMap& map, const Style& style) {
  const std::int64_t widest =
      map.block.rows > 1 && map.grid.columns > kHeatLines ? 1 : kWidestHeatCell;
  return std::clamp<std::int64_t>(terminal_grid(style).columns / map.grid.columns, 1, widest);
}

class HeatMapDrawing {
 public:
  HeatMapDrawing(const TextOutput& out, const HeatMap& map)
      : out_(out),
        map_(map),
        scale_(map),
        cell_columns_(heat_cell_columns(map, out.style)),
        rows_per_line_(out.style.has_colour && (map.grid.rows > kHeatLines || cell_columns_ == 1) &&
                               map.grid.rows > 1
                           ? 2
                           : 1),
        index_width_(widest_row_label(map)) {}

  void draw() const {
    out_.line(arrangement_text(map_));
    out_.line(faint(cell_meaning_text(map_)));
    const std::string margin(index_width_ + 1, ' ');
    const std::string rule = repeated_glyph("─", map_.grid.columns * cell_columns_);
    out_.line(margin + " " + faint(column_indices()));
    out_.line(margin + faint("┌" + rule + "┐"));
    for (std::int64_t row = 0; row < map_.grid.rows; row += rows_per_line_) {
      std::string line = faint(fmt::format("{:>{}} │", row_label(map_, row), index_width_));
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

  [[nodiscard]] std::string column_indices() const {
    const std::int64_t step = label_step(cell_columns_, widest_column_label(map_) + 2);
    std::string line;
    for (std::int64_t column = 0; column < map_.grid.columns; column += step) {
      const std::string label = column_label(map_, column);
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
    return out_.style.has_colour ? coloured_glyphs(letters, kBlackInk, ink_of(scale_, cell))
                                 : letters;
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
    return coloured_glyphs(repeated_glyph("▀", cell_columns_), ink_of(scale_, *upper),
                           lower ? std::optional(ink_of(scale_, *lower)) : std::nullopt);
  }

  [[nodiscard]] std::string scale_glyph(double place) const {
    return out_.style.has_colour ? coloured_glyphs("█", ink_at(scale_, place))
                                 : std::string(shade_at(scale_, place));
  }

  void draw_legend(const std::string& margin) const {
    const std::int64_t columns = std::min(kHeatLegendColumns, terminal_grid(out_.style).columns);
    const ScaleTicks ticks = scale_.ticks(columns);
    std::vector<std::string> keys;
    if (ticks.count == 1) {
      keys.push_back(fmt::format("[{}] {}", scale_glyph(scale_.flat_place()), ticks.line));
    } else if (ticks.count > 1) {
      std::string bar;
      for (std::int64_t i = 0; i < columns; ++i) {
        bar += scale_glyph((static_cast<double>(i) + 0.5) / static_cast<double>(columns));
      }
      out_.line(margin + bar);
      out_.line(margin + ticks.line);
    }
    if (scale_.is_logarithmic()) {
      keys.emplace_back("log scale");
    }
    if (scale_.has_nan()) {
      keys.push_back(non_finite_glyphs(NAN, 1) + " NaN");
    }
    if (scale_.has_infinity()) {
      keys.push_back(non_finite_glyphs(INFINITY, 1) + " infinity");
    }
    if (!keys.empty()) {
      out_.line(margin + joined(keys, "   "));
    }
  }

  const TextOutput& out_;
  const HeatMap& map_;
  HeatScale scale_;
  std::int64_t cell_columns_;
  /// Colour fits two cells in one character.
  std::int64_t rows_per_line_;
  std::int64_t index_width_;
};

}  // namespace

GridSize terminal_grid(const Style& style) {
  const std::int64_t columns =
      (style.is_terminal ? static_cast<std::int64_t>(style.columns) : kPipedHeatColumns) -
      kHeatMarginColumns;
  return {style.has_colour ? 2 * kHeatLines : kHeatLines,
          std::clamp<std::int64_t>(columns, 8, 256)};
}

void draw_heat_map(const TextOutput& out, const HeatMap& map) { HeatMapDrawing(out, map).draw(); }

}  // namespace tenspect
