#include "support/elements.hpp"

#include <cmath>
#include <cstring>

namespace tenspect::test {

std::string random_bytes(Random& random, std::int64_t size_bytes) {
  std::string bytes(static_cast<std::size_t>(size_bytes) + 8, '\0');
  char* const data = bytes.data();
  for (std::int64_t at = 0; at < size_bytes; at += 8) {
    const std::uint64_t bits = random.bits();
    std::memcpy(data + at, &bits, 8);
  }
  bytes.resize(static_cast<std::size_t>(size_bytes));
  return bytes;
}

Shape random_shape(Random& random, std::int64_t max_elements) {
  Shape shape(random.between(0, 5));
  auto room = static_cast<double>(max_elements);
  for (const std::size_t axis : random.permutation(shape.size())) {
    shape[axis] = static_cast<std::int64_t>(std::pow(room, 0.15 + 0.7 * random.uniform()));
    room /= static_cast<double>(shape[axis]);
  }
  return shape;
}

std::string picked_elements(std::string_view storage, std::size_t width_bytes,
                            const Layout& layout) {
  std::string picked(static_cast<std::size_t>(layout.element_count()) * width_bytes, '\0');
  char* next = picked.data();
  for (const std::int64_t position : positions_of(layout)) {
    std::memcpy(next, storage.data() + position * width_bytes, width_bytes);
    next += width_bytes;
  }
  return picked;
}

}  // namespace tenspect::test
