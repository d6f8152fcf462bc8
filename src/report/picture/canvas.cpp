#include "report/picture/canvas.hpp"

#include <png.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace tenspect {
namespace {

/// Five dots wide, one row a number, with the leftmost dot in the highest bit.
struct DotGlyph {
  char character;
  std::array<std::uint8_t, 7> rows;
};

constexpr std::int64_t kGlyphDots = 5;
constexpr std::int64_t kDotPixels = 2;

constexpr auto kDotGlyphs = std::to_array<DotGlyph>({
    {'0', {14, 17, 17, 17, 17, 17, 14}}, {'1', {4, 12, 4, 4, 4, 4, 14}},
    {'2', {14, 17, 1, 2, 4, 8, 31}},     {'3', {14, 17, 1, 6, 1, 17, 14}},
    {'4', {2, 6, 10, 18, 31, 2, 2}},     {'5', {31, 16, 30, 1, 1, 17, 14}},
    {'6', {6, 8, 16, 30, 17, 17, 14}},   {'7', {31, 1, 2, 4, 4, 8, 8}},
    {'8', {14, 17, 17, 14, 17, 17, 14}}, {'9', {14, 17, 17, 15, 1, 2, 12}},
    {'.', {0, 0, 0, 0, 0, 0, 4}},        {'-', {0, 0, 0, 14, 0, 0, 0}},
    {'+', {0, 4, 4, 31, 4, 4, 0}},       {'e', {0, 0, 14, 17, 31, 16, 14}},
    {'N', {17, 25, 25, 21, 19, 19, 17}}, {'a', {0, 0, 14, 1, 15, 17, 15}},
    {'i', {4, 0, 12, 4, 4, 4, 14}},      {'n', {0, 0, 30, 17, 17, 17, 17}},
    {'f', {6, 8, 28, 8, 8, 8, 8}},       {'l', {12, 4, 4, 4, 4, 4, 14}},
    {'o', {0, 0, 14, 17, 17, 17, 14}},   {'g', {0, 0, 15, 17, 15, 1, 14}},
});

}  // namespace

Canvas::Canvas(Pixel size, Rgb background) : size_(size), pixels_(size.x * size.y, background) {}

void Canvas::fill(Pixel corner, Pixel size, Rgb colour) {
  const Pixel end{std::min(corner.x + size.x, size_.x), std::min(corner.y + size.y, size_.y)};
  for (std::int64_t y = std::max<std::int64_t>(corner.y, 0); y < end.y; ++y) {
    for (std::int64_t x = std::max<std::int64_t>(corner.x, 0); x < end.x; ++x) {
      pixels_[y * size_.x + x] = colour;
    }
  }
}

void Canvas::print(Pixel corner, std::string_view text, Rgb colour) {
  for (const char character : text) {
    const auto* glyph =
        std::find_if(kDotGlyphs.begin(), kDotGlyphs.end(),
                     [&](const DotGlyph& each) { return each.character == character; });
    for (std::int64_t y = 0; glyph != kDotGlyphs.end() && y < std::ssize(glyph->rows); ++y) {
      for (std::int64_t x = 0; x < kGlyphDots; ++x) {
        if ((glyph->rows[y] >> (kGlyphDots - 1 - x) & 1) != 0) {
          fill({corner.x + x * kDotPixels, corner.y + y * kDotPixels}, {kDotPixels, kDotPixels},
               colour);
        }
      }
    }
    corner.x += kCharacterWidth;
  }
}

std::string Canvas::png() const {
  static_assert(sizeof(Rgb) == 3);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(size_.x);
  image.height = static_cast<png_uint_32>(size_.y);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size_bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size_bytes, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size_bytes, 0, pixels_.data(), 0, nullptr) ==
      0) {
    fail("cannot encode the picture: {}", std::string_view(image.message));
  }
  bytes.resize(size_bytes);
  return bytes;
}

}  // namespace tenspect
