#include "report/picture/heat_map_png.hpp"

#include <algorithm>
#include <cmath>

#include "core/byte_order.hpp"
#include "core/fail.hpp"
#include "io/output_file.hpp"
#include "io/paths.hpp"
#include "report/picture/canvas.hpp"
#include "report/picture/heat_scale.hpp"

namespace tenspect {
namespace {

constexpr Rgb kPngPaper{255, 255, 255};
constexpr Rgb kPngInk{48, 48, 48};
constexpr std::int64_t kPngLongestSide = 1024;
constexpr std::int64_t kPngShortestSide = 96;
constexpr std::int64_t kPngLargestCell = 48;
constexpr std::int64_t kPngGap = 16;
constexpr std::int64_t kPngTick = 6;
constexpr Pixel kPngScaleBar{384, 16};

std::int64_t png_text_width(std::string_view text) {
  return std::ssize(text) * Canvas::kCharacterWidth;
}

/// Square where that leaves the short side wide enough to see.
Pixel png_cell_size(GridSize grid) {
  const std::int64_t side = std::clamp<std::int64_t>(
      kPngLongestSide / std::max(grid.rows, grid.columns), 1, kPngLargestCell);
  return {std::max(side, kPngShortestSide / grid.columns),
          std::max(side, kPngShortestSide / grid.rows)};
}

/// The number of cells, a power of two, that leaves `room` pixels between labels.
std::int64_t png_label_step(std::int64_t cell_pixels, std::int64_t room) {
  std::int64_t step = 1;
  while (step * cell_pixels < room) {
    step *= 2;
  }
  return step;
}

class HeatMapPainting {
 public:
  explicit HeatMapPainting(const HeatMap& map)
      : map_(map),
        scale_(map),
        cell_(png_cell_size(map.grid)),
        plot_{cell_.x * map.grid.columns, cell_.y * map.grid.rows},
        origin_{png_text_width(row_label(map.grid.rows - 1)) + 2 * kPngGap,
                Canvas::kCharacterHeight + 2 * kPngGap},
        canvas_({origin_.x + std::max(plot_.x, kPngScaleBar.x + 15 * kPngGap) + 2 * kPngGap,
                 origin_.y + plot_.y + 6 * kPngGap},
                kPngPaper) {
    paint_cells();
    paint_indices();
    paint_legend({origin_.x, origin_.y + plot_.y + 2 * kPngGap});
  }

  [[nodiscard]] const Canvas& canvas() const { return canvas_; }

 private:
  [[nodiscard]] std::string row_label(std::int64_t row) const {
    return std::to_string(first_index_of_row(map_, row));
  }

  void paint_framed(Pixel corner, Pixel size, Rgb colour) {
    canvas_.fill({corner.x - 1, corner.y - 1}, {size.x + 2, size.y + 2}, kPngInk);
    canvas_.fill(corner, size, colour);
  }

  /// A cell that is not finite is also marked outside the frame, where it cannot be overlooked.
  void paint_cells() {
    paint_framed(origin_, plot_, kPngPaper);
    for (std::int64_t place = 0; place < std::ssize(map_.cells); ++place) {
      const Pixel corner{origin_.x + place % map_.grid.columns * cell_.x,
                         origin_.y + place / map_.grid.columns * cell_.y};
      const Rgb colour = scale_.colour_of(map_.cells[place]);
      canvas_.fill(corner, cell_, colour);
      if (!std::isfinite(map_.cells[place])) {
        canvas_.fill({origin_.x + plot_.x + 3, corner.y}, {kPngGap, cell_.y}, colour);
        canvas_.fill({corner.x, origin_.y + plot_.y + 3}, {cell_.x, kPngGap}, colour);
      }
    }
  }

  void paint_indices() {
    const std::int64_t row_step = png_label_step(cell_.y, 3 * Canvas::kCharacterHeight);
    for (std::int64_t row = 0; row < map_.grid.rows; row += row_step) {
      const std::int64_t y = origin_.y + row * cell_.y + cell_.y / 2;
      const std::string label = row_label(row);
      canvas_.fill({origin_.x - kPngTick, y}, {kPngTick, 1}, kPngInk);
      canvas_.print(
          {origin_.x - 2 * kPngTick - png_text_width(label), y - Canvas::kCharacterHeight / 2},
          label, kPngInk);
    }
    const std::int64_t widest = png_text_width(std::to_string(map_.matrix.columns - 1));
    const std::int64_t column_step = png_label_step(cell_.x, widest + 2 * kPngGap);
    for (std::int64_t column = 0; column < map_.grid.columns; column += column_step) {
      const std::int64_t x = origin_.x + column * cell_.x + cell_.x / 2;
      const std::string label = std::to_string(column * map_.block.columns);
      canvas_.fill({x, origin_.y - kPngTick}, {1, kPngTick}, kPngInk);
      canvas_.print(
          {x - png_text_width(label) / 2, origin_.y - 2 * kPngTick - Canvas::kCharacterHeight},
          label, kPngInk);
    }
  }

  /// Returns where the next key goes.
  Pixel paint_key(Pixel corner, Rgb colour, std::string_view label) {
    paint_framed(corner, {kPngGap, kPngGap}, colour);
    canvas_.print({corner.x + kPngGap + kPngTick, corner.y + 1}, label, kPngInk);
    return {corner.x + 2 * kPngGap + kPngTick + png_text_width(label), corner.y};
  }

  void paint_scale_bar(Pixel corner, const std::vector<std::string>& labels) {
    paint_framed(corner, kPngScaleBar, kPngPaper);
    for (std::int64_t x = 0; x < kPngScaleBar.x; ++x) {
      canvas_.fill({corner.x + x, corner.y}, {1, kPngScaleBar.y},
                   scale_.colour_at(static_cast<double>(x) / (kPngScaleBar.x - 1)));
    }
    const bool middle_fits = 3 * png_text_width(labels[1]) + 2 * kPngGap <= kPngScaleBar.x;
    for (std::int64_t i = 0; i <= 2; i += middle_fits ? 1 : 2) {
      const std::int64_t x = corner.x + i * (kPngScaleBar.x - 1) / 2;
      const std::int64_t y = corner.y + kPngScaleBar.y;
      canvas_.fill({x, y}, {1, kPngTick}, kPngInk);
      canvas_.print({x - i * png_text_width(labels[i]) / 2, y + 2 * kPngTick}, labels[i], kPngInk);
    }
  }

  void paint_legend(Pixel corner) {
    const std::vector<std::string> labels = scale_.labels();
    if (labels.size() == 1) {
      corner = paint_key(corner, scale_.colour_at(scale_.flat_place()), labels.front());
    } else if (!labels.empty()) {
      paint_scale_bar(corner, labels);
      corner.x += kPngScaleBar.x + kPngGap;
    }
    if (scale_.spacing() == Spacing::Logarithmic) {
      canvas_.print({corner.x, corner.y + 1}, "log", kPngInk);
      corner.x += png_text_width("log") + kPngGap;
    }
    if (scale_.has_nan()) {
      corner = paint_key(corner, kNanColour, "NaN");
    }
    if (scale_.has_infinity()) {
      paint_key(corner, kInfinityColour, "inf");
    }
  }

  const HeatMap& map_;
  HeatScale scale_;
  Pixel cell_;
  Pixel plot_;
  Pixel origin_;
  Canvas canvas_;
};

}  // namespace

void require_png_path(const std::string& path) {
  if (extension_of(path) != ".png") {
    throw Error("--png takes the name of a picture to write, which ends in .png", path);
  }
}

void write_heat_map_png(const std::string& path, const HeatMap& map) {
  require_png_path(path);
  in_context(path, {}, [&] {
    OutputFile file(path);
    file.append(bytes_of(HeatMapPainting(map).canvas().png()));
    file.commit();
  });
}

}  // namespace tenspect
