#include "report/picture/canvas.hpp"

#include <png.h>

#include <algorithm>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "io/output_file.hpp"
#include "report/picture/dot_font.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kDotPixels = 2;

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

void Canvas::outline(Pixel corner, Pixel size, Rgb colour) {
  fill({corner.x - 1, corner.y - 1}, {size.x + 2, 1}, colour);
  fill({corner.x - 1, corner.y + size.y}, {size.x + 2, 1}, colour);
  fill({corner.x - 1, corner.y}, {1, size.y}, colour);
  fill({corner.x + size.x, corner.y}, {1, size.y}, colour);
}

void Canvas::print(Pixel corner, std::string_view text, Rgb colour) {
  for (const char character : text) {
    for (std::int64_t y = 0; y < kGlyphHeightDots; ++y) {
      for (std::int64_t x = 0; x < kGlyphWidthDots; ++x) {
        if (has_dot(character, x, y)) {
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

void Canvas::write_png(const std::string& path) const {
  in_context(path, {}, [&] {
    OutputFile file(path);
    file.append(bytes_of(png()));
    file.commit();
  });
}

}  // namespace tenspect
