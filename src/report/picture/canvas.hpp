#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/picture/heat_scale.hpp"

namespace tenspect {

struct Pixel {
  std::int64_t x = 0;
  std::int64_t y = 0;
};

/// An image in memory, with its origin at the top left. Drawing outside it has no effect.
class Canvas {
 public:
  static constexpr std::int64_t kCharacterWidth = 12;
  static constexpr std::int64_t kCharacterHeight = 14;

  Canvas(Pixel size, Rgb background);

  void fill(Pixel corner, Pixel size, Rgb colour);
  /// Knows the characters of numbers, and of "NaN", "inf" and "log".
  void print(Pixel corner, std::string_view text, Rgb colour);

  /// The bytes of a PNG file.
  [[nodiscard]] std::string png() const;

 private:
  Pixel size_;
  std::vector<Rgb> pixels_;
};

}  // namespace tenspect
