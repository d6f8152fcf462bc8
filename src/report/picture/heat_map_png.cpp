#include "report/picture/heat_map_png.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.hpp"
#include "io/paths.hpp"
#include "report/picture/canvas.hpp"
#include "report/picture/heat_labels.hpp"
#include "report/picture/heat_scale.hpp"
#include "report/picture/lone_cells.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kPngLongestSide = 1024;
constexpr std::int64_t kPngShortestSide = 96;
constexpr std::int64_t kPngLargestCell = 48;
constexpr std::int64_t kPngGap = 16;
constexpr std::int64_t kPngTick = 6;
constexpr std::int64_t kPngLine = 24;
constexpr std::size_t kPngTitleBytes = 80;
/// Smaller cells can be overlooked.
constexpr std::int64_t kPngPlainlySeenCell = 6;
constexpr std::int64_t kPngScaleColumns = 48;
constexpr Pixel kPngScaleBar{kPngScaleColumns * Canvas::kCharacterWidth, 16};

/// Square where that leaves the short side wide enough to see.
Pixel png_cell_size(GridSize grid) {
  const std::int64_t side = std::clamp<std::int64_t>(
      kPngLongestSide / std::max(grid.rows, grid.columns), 1, kPngLargestCell);
  return {std::max(side, kPngShortestSide / grid.columns),
          std::max(side, kPngShortestSide / grid.rows)};
}

std::vector<std::string> png_caption(const HeatMap& map, std::string_view title) {
  std::vector<std::string> lines{arrangement_text(map), cell_meaning_text(map)};
  if (!title.empty()) {
    lines.insert(lines.begin(), excerpt(printable(title), kPngTitleBytes));
  }
  return lines;
}

/// From the top: the caption, the column labels, the plot, the scale and a line of keys.
class HeatMapPainting {
 public:
  HeatMapPainting(const HeatMap& map, std::string_view title)
      : map_(map),
        scale_(map),
        caption_(png_caption(map, title)),
        cell_(png_cell_size(map.grid)),
        lone_(has_small_cells() ? lone_cells(map) : std::vector<std::int64_t>{}),
        plot_{cell_.x * map.grid.columns, cell_.y * map.grid.rows},
        origin_{widest_row_label(map) * Canvas::kCharacterWidth + 2 * kPngGap,
                (std::ssize(caption_) + 2) * kPngLine + kPngTick},
        canvas_({origin_.x + content_width() + 3 * kPngGap,
                 origin_.y + plot_.y + 3 * kPngGap + 3 * kPngLine},
                kPaper) {
    for (std::int64_t line = 0; line < std::ssize(caption_); ++line) {
      canvas_.print({origin_.x, kPngGap + line * kPngLine}, caption_[line], kInk);
    }
    paint_cells();
    if (has_small_cells()) {
      mark_non_finite_lines();
      box_lone_cells();
    }
    paint_indices();
    paint_legend({origin_.x, origin_.y + plot_.y + 2 * kPngGap});
  }

  [[nodiscard]] const Canvas& canvas() const { return canvas_; }

 private:
  [[nodiscard]] bool has_small_cells() const {
    return std::min(cell_.x, cell_.y) < kPngPlainlySeenCell;
  }

  [[nodiscard]] std::int64_t content_width() const {
    std::int64_t width = std::max(plot_.x, kPngScaleBar.x + kPngGap);
    for (const std::string& line : caption_) {
      width = std::max(width, Canvas::width_of(line));
    }
    return width;
  }

  [[nodiscard]] Pixel corner_of(std::int64_t place) const {
    return {origin_.x + place % map_.grid.columns * cell_.x,
            origin_.y + place / map_.grid.columns * cell_.y};
  }

  void paint_cells() {
    canvas_.outline(origin_, plot_, kInk);
    for (std::int64_t place = 0; place < std::ssize(map_.cells); ++place) {
      canvas_.fill(corner_of(place), cell_, scale_.colour_of(map_.cells[place]));
    }
  }

  /// Outside the frame, at each row and column that has such a cell.
  void mark_non_finite_lines() {
    for (std::int64_t place = 0; place < std::ssize(map_.cells); ++place) {
      if (!std::isfinite(map_.cells[place])) {
        const Pixel corner = corner_of(place);
        const Rgb colour = scale_.colour_of(map_.cells[place]);
        canvas_.fill({origin_.x + plot_.x + 3, corner.y}, {kPngGap, cell_.y}, colour);
        canvas_.fill({corner.x, origin_.y + plot_.y + 3}, {cell_.x, kPngGap}, colour);
      }
    }
  }

  /// In light and dark, one of which shows on any colour.
  void box_lone_cells() {
    for (const std::int64_t place : lone_) {
      const Pixel corner = corner_of(place);
      for (std::int64_t gap = kPngTick; gap < kPngTick + 4; ++gap) {
        canvas_.outline({corner.x - gap, corner.y - gap}, {cell_.x + 2 * gap, cell_.y + 2 * gap},
                        gap < kPngTick + 2 ? kPaper : kInk);
      }
    }
    // One cell's box must not cover another.
    for (const std::int64_t place : lone_) {
      canvas_.fill(corner_of(place), cell_, scale_.colour_of(map_.cells[place]));
    }
  }

  void paint_indices() {
    const std::int64_t row_step = label_step(cell_.y, 3 * Canvas::kCharacterHeight);
    for (std::int64_t row = 0; row < map_.grid.rows; row += row_step) {
      const std::int64_t y = origin_.y + row * cell_.y + cell_.y / 2;
      const std::string label = row_label(map_, row);
      canvas_.fill({origin_.x - kPngTick, y}, {kPngTick, 1}, kInk);
      canvas_.print(
          {origin_.x - 2 * kPngTick - Canvas::width_of(label), y - Canvas::kCharacterHeight / 2},
          label, kInk);
    }
    const std::int64_t column_step =
        label_step(cell_.x, widest_column_label(map_) * Canvas::kCharacterWidth + 2 * kPngGap);
    for (std::int64_t column = 0; column < map_.grid.columns; column += column_step) {
      const std::int64_t x = origin_.x + column * cell_.x + cell_.x / 2;
      const std::string label = column_label(map_, column);
      canvas_.fill({x, origin_.y - kPngTick}, {1, kPngTick}, kInk);
      canvas_.print(
          {x - Canvas::width_of(label) / 2, origin_.y - 2 * kPngTick - Canvas::kCharacterHeight},
          label, kInk);
    }
  }

  /// Each returns where the next key goes.
  Pixel paint_word(Pixel corner, std::string_view word) {
    canvas_.print({corner.x, corner.y + 1}, word, kInk);
    return {corner.x + Canvas::width_of(word) + 2 * kPngGap, corner.y};
  }

  Pixel paint_key(Pixel corner, Rgb colour, std::string_view label) {
    canvas_.outline(corner, {kPngGap, kPngGap}, kInk);
    canvas_.fill(corner, {kPngGap, kPngGap}, colour);
    return paint_word({corner.x + kPngGap + kPngTick, corner.y}, label);
  }

  Pixel paint_scale_bar(Pixel corner, const ScaleTicks& ticks) {
    canvas_.outline(corner, kPngScaleBar, kInk);
    for (std::int64_t x = 0; x < kPngScaleBar.x; ++x) {
      canvas_.fill({corner.x + x, corner.y}, {1, kPngScaleBar.y},
                   scale_.colour_at(static_cast<double>(x) / (kPngScaleBar.x - 1)));
    }
    const std::int64_t y = corner.y + kPngScaleBar.y;
    const auto steps = static_cast<std::int64_t>(ticks.count) - 1;
    for (std::int64_t i = 0; i <= steps; ++i) {
      canvas_.fill({corner.x + i * (kPngScaleBar.x - 1) / steps, y}, {1, kPngTick}, kInk);
    }
    canvas_.print({corner.x, y + 2 * kPngTick}, ticks.line, kInk);
    return {corner.x, y + 2 * kPngTick + kPngLine + kPngTick};
  }

  void paint_legend(Pixel corner) {
    const ScaleTicks ticks = scale_.ticks(kPngScaleColumns);
    if (ticks.count == 1) {
      corner = paint_key(corner, scale_.colour_at(scale_.flat_place()), ticks.line);
    } else if (ticks.count > 1) {
      corner = paint_scale_bar(corner, ticks);
    }
    if (scale_.is_logarithmic()) {
      corner = paint_word(corner, "log scale");
    }
    if (scale_.has_nan()) {
      corner = paint_key(corner, kNanColour, "NaN");
    }
    if (scale_.has_infinity()) {
      corner = paint_key(corner, kInfinityColour, "infinity");
    }
    if (!lone_.empty()) {
      paint_key(corner, kPaper, "lone cell");
    }
  }

  const HeatMap& map_;
  HeatScale scale_;
  std::vector<std::string> caption_;
  Pixel cell_;
  std::vector<std::int64_t> lone_;
  Pixel plot_;
  Pixel origin_;
  Canvas canvas_;
};

}  // namespace

void require_png_path(const std::string& path) {
  if (extension_of(path) != ".png") {
    throw Error(ErrorKind::BadUsage, "the name of a picture to write must end in .png", {}, path);
  }
}

void write_heat_map_png(const std::string& path, const HeatMap& map, std::string_view title) {
  require_png_path(path);
  HeatMapPainting(map, title).canvas().write_png(path);
}

}  // namespace tenspect
