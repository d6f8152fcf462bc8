#include "kernels/strided_copy.hpp"

#include <algorithm>

#include "base/byte_order.hpp"
#include "runtime/scratch.hpp"
#include "support/conditions.hpp"
#include "support/elements.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Compares the whole destination, so that a write between its elements shows too.
void check_strided_copy(Random& random, std::size_t width, const Layout& from, const Layout& to) {
  CAPTURE(width, from.shape(), from.strides(), from.offset(), to.strides(), to.offset());
  const auto width_bytes = static_cast<std::int64_t>(width);
  const std::string source = random_bytes(random, from.storage_end() * width_bytes);
  const std::string before = random_bytes(random, (to.storage_end() + 1) * width_bytes);
  const std::string elements = picked_elements(source, width, from);
  std::string expected = before;
  std::size_t next = 0;
  for (const std::int64_t position : positions_of(to)) {
    elements.copy(&expected[position * width], width, next++ * width);
  }
  on_every_simd_target([&] {
    std::string destination = before;
    copy_strided(width, bytes_of(source).data(), from,
                 reinterpret_cast<std::byte*>(destination.data()), to);
    REQUIRE((destination == expected));
  });
}

}  // namespace

TEST_CASE("a copy between random layouts matches a naive one at every width", "[base][copy]") {
  Random random(4);
  for (const std::size_t width : {1, 2, 4, 8, 16}) {
    for (int round = 0; round < 120; ++round) {
      const Shape shape = random_shape(random, 4000);
      Layout from = random_layout(random, shape);
      if (round % 5 == 0 && !shape.empty()) {
        const std::size_t axis = random.bits() % shape.size();
        from = from.sliced(axis, 0, shape[axis], 0);
      }
      check_strided_copy(random, width, from, random_layout(random, shape));
    }
  }
}

TEST_CASE("transposes are right on both sides of every tile size", "[base][copy]") {
  Random random(5);
  for (const std::size_t width : {1, 2, 4, 8, 16}) {
    for (const std::int64_t rows : {1, 2, 3, 4, 7, 8, 16, 17, 33, 64, 131}) {
      for (const std::int64_t columns : {2, 3, 4, 9, 16, 31, 65, 259}) {
        const Layout dense = Layout::contiguous({rows, columns});
        const Layout crossed = Layout::column_major({rows, columns});
        check_strided_copy(random, width, crossed, dense);
        check_strided_copy(random, width, dense, crossed);
      }
    }
  }
}

TEST_CASE("a transpose into rows that lie far apart is right", "[base][copy]") {
  // Such a destination, if it is aligned, is written past the cache.
  constexpr std::int64_t kRowBytes = 64 << 10;
  const Shape shape{70, 300};
  Random random(6);
  for (const std::int64_t width : {1, 2, 4, 8, 16}) {
    const Layout from = Layout::column_major(shape);
    const Layout to = Layout::strided(shape, {kRowBytes / width, 1});
    const std::string source = random_bytes(random, from.storage_end() * width);
    const std::string expected = picked_elements(source, width, from);
    const Scratch destination(to.storage_end() * width);
    on_every_simd_target([&] {
      std::ranges::fill(destination.bytes(), std::byte{0});
      copy_strided(width, bytes_of(source).data(), from, destination.data(), to);
      REQUIRE((picked_elements(std::string(text_of(destination.bytes())), width, to) == expected));
    });
  }
}

}  // namespace tenspect::test
