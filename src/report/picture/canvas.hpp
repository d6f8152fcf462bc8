#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/picture/heat_scale.hpp"

namespace tenspect {

inline constexpr Rgb kPaper{255, 255, 255};
inline constexpr Rgb kInk{48, 48, 48};

struct Pixel {
  std::int64_t x = 0;
  std::int64_t y = 0;
};

/// An image in memory, with its origin at the top left. Drawing outside it has no effect.
class Canvas {
 public:
  static constexpr std::int64_t kCharacterWidth = 12;
  /// Of a digit or a capital.
  static constexpr std::int64_t kCharacterHeight = 14;

  Canvas(Pixel size, Rgb background);

  [[nodiscard]] static std::int64_t width_of(std::string_view text) {
    return std::ssize(text) * kCharacterWidth;
  }

  void fill(Pixel corner, Pixel size, Rgb colour);
  /// A line of one pixel just outside the rectangle.
  void outline(Pixel corner, Pixel size, Rgb colour);
  /// Knows printable ASCII.
  void print(Pixel corner, std::string_view text, Rgb colour);

  /// The bytes of a PNG file.
  [[nodiscard]] std::string png() const;
  /// The file appears whole or not at all.
  void write_png(const std::string& path) const;

 private:
  Pixel size_;
  std::vector<Rgb> pixels_;
};

}  // namespace tenspect
