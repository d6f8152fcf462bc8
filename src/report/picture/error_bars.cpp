#include "report/picture/error_bars.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/text.hpp"
#include "report/diff/error_table.hpp"
#include "report/picture/canvas.hpp"

namespace tenspect {
namespace {

constexpr Rgb kBarsGrid{220, 220, 220};
constexpr Rgb kBarsDrift{70, 120, 180};
constexpr Rgb kBarsJump{200, 30, 30};
constexpr Rgb kBarsLimit{235, 160, 40};
constexpr std::int64_t kBarsMargin = 16;
constexpr std::int64_t kBarsLine = 22;
constexpr std::int64_t kBarsWidth = 720;
/// More pairs than fit make thinner bars, and then share them.
constexpr std::int64_t kBarsMostHeight = 1100;
constexpr std::size_t kBarsLabelBytes = 44;

/// The end of a name tells it from its neighbours.
std::string bar_label(const TensorDiff& pair) {
  const std::string name = printable(pair.name);
  return name.size() <= kBarsLabelBytes ? name
                                        : "..." + name.substr(name.size() + 3 - kBarsLabelBytes);
}

class ErrorBarsPainting {
 public:
  explicit ErrorBarsPainting(const DiffResult& result)
      : pairs_(result.tensors),
        axis_(result),
        title_(divergence_text(result)),
        height_(std::min(std::ssize(pairs_) * kBarsLine, kBarsMostHeight)),
        origin_{2 * kBarsMargin + widest_label(), kBarsMargin + 4 * kBarsLine},
        canvas_({std::max(origin_.x + kBarsWidth + 2 * kBarsMargin,
                          Canvas::width_of(title_) + kBarsMargin) +
                     kBarsMargin,
                 origin_.y + height_ + kBarsMargin},
                kPaper) {
    canvas_.print({kBarsMargin, kBarsMargin}, title_, kInk);
    paint_legend();
    paint_axis();
    paint_bars();
    paint_names(result.run.value());
  }

  [[nodiscard]] const Canvas& canvas() const { return canvas_; }

 private:
  [[nodiscard]] std::int64_t widest_label() const {
    std::int64_t width = kBarsMargin;
    for (const TensorDiff& pair : pairs_) {
      width = std::max(width, Canvas::width_of(bar_label(pair)));
    }
    return width;
  }

  [[nodiscard]] std::int64_t top_of(std::int64_t row) const {
    return origin_.y + row * height_ / std::ssize(pairs_);
  }

  [[nodiscard]] std::int64_t length_of(double error) const {
    return std::llround(axis_.place_of(error) * kBarsWidth);
  }

  void paint_legend() {
    Pixel corner{kBarsMargin, kBarsMargin + kBarsLine + 4};
    for (const auto& [colour, label] : {std::pair(kBarsDrift, "rel mae (log scale)"),
                                        {kBarsLimit, "most that drift explains"},
                                        {kBarsJump, "jump"}}) {
      canvas_.fill(corner, {Canvas::kCharacterHeight, Canvas::kCharacterHeight}, colour);
      canvas_.print({corner.x + kBarsLine, corner.y}, label, kInk);
      corner.x += Canvas::width_of(label) + 2 * kBarsLine;
    }
  }

  void paint_axis() {
    // Eight labels of five characters fit.
    const int step = (axis_.highest_power() - axis_.lowest_power() + 7) / 8;
    for (int power = axis_.highest_power(); power >= axis_.lowest_power(); power -= step) {
      const std::int64_t x = origin_.x + length_of(std::pow(10.0, power));
      const std::string label = power == 0 ? "1" : fmt::format("1e{}", power);
      canvas_.fill({x, origin_.y}, {1, height_}, kBarsGrid);
      canvas_.print({x - Canvas::width_of(label) / 2, origin_.y - kBarsLine}, label, kInk);
    }
    canvas_.outline(origin_, {kBarsWidth, height_}, kInk);
  }

  /// Jumps come last, so that no neighbour in the same pixels covers one.
  void paint_bars() {
    for (const bool jumps : {false, true}) {
      for (std::int64_t row = 0; row < std::ssize(pairs_); ++row) {
        const std::optional<Drift>& drift = pairs_[row].drift;
        if (!drift || drift->jumps != jumps) {
          continue;
        }
        const std::int64_t height =
            std::max<std::int64_t>(top_of(row + 1) - top_of(row), jumps ? 2 : 1);
        const std::int64_t gap = height / 6;
        canvas_.fill({origin_.x, top_of(row) + gap}, {length_of(drift->rel_mae), height - 2 * gap},
                     jumps ? kBarsJump : kBarsDrift);
        if (drift->rel_mae > 0 && drift->limit > 0 && axis_.place_of(drift->limit) < 1) {
          canvas_.fill({origin_.x + length_of(drift->limit), top_of(row)}, {2, height}, kBarsLimit);
        }
      }
    }
  }

  /// As many as fit, in even steps from the first divergence.
  void paint_names(const RunSummary& run) {
    const std::int64_t count = std::ssize(pairs_);
    const std::int64_t step = (count * kBarsLine + height_ - 1) / height_;
    const std::int64_t divergence =
        std::ranges::find_if(
            pairs_, [&](const TensorDiff& pair) { return pair.name == run.first_divergence; }) -
        pairs_.begin();
    for (std::int64_t row = divergence < count ? divergence % step : 0; row < count; row += step) {
      const std::string label = bar_label(pairs_[row]);
      const std::int64_t middle = (top_of(row) + top_of(row + 1)) / 2;
      const Rgb colour = row == divergence ? kBarsJump : kInk;
      canvas_.print({origin_.x - kBarsMargin - Canvas::width_of(label),
                     middle - Canvas::kCharacterHeight / 2},
                    label, colour);
      canvas_.fill({origin_.x - kBarsMargin / 2, middle}, {kBarsMargin / 2, 1}, colour);
    }
  }

  const std::vector<TensorDiff>& pairs_;
  ErrorAxis axis_;
  std::string title_;
  std::int64_t height_;
  Pixel origin_;
  Canvas canvas_;
};

}  // namespace

void write_error_bars_png(const std::string& path, const DiffResult& result) {
  ErrorBarsPainting(result).canvas().write_png(path);
}

}  // namespace tenspect
