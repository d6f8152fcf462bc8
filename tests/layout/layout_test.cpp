#include "tenspect/layout.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("dense layouts have the strides that NumPy and PyTorch give", "[base][layout]") {
  CHECK(Layout::contiguous({2, 3, 4}).strides() == Strides{12, 4, 1});
  CHECK(Layout::column_major({2, 3, 4}).strides() == Strides{1, 2, 6});
  CHECK(Layout::contiguous({2, 0, 4}).strides() == Strides{4, 4, 1});
  CHECK(Layout::contiguous({1LL << 31, 1LL << 31}).element_count() == 1LL << 62);
}

TEST_CASE("rank 0 holds one element, and an empty layout reads none", "[base][layout]") {
  CHECK(Layout().element_count() == 1);
  CHECK(Layout().storage_end() == 1);
  const Layout empty({3, 0}, {-5, 7}, 0);
  CHECK(empty.element_count() == 0);
  CHECK(empty.storage_end() == 0);
  CHECK(empty.is_contiguous());
}

TEST_CASE("negative strides take the smallest valid offset", "[base][layout]") {
  CHECK(positions_of(Layout::strided({2, 3}, {-3, 1})) == Index{3, 4, 5, 0, 1, 2});
  CHECK(positions_of(Layout::strided({2, 2}, {0, -1})) == Index{1, 0, 1, 0});
  CHECK(error_of([] { Layout({2, 3}, {-3, 1}, 2); }) == Containing{"at least 3, not 2"});
}

TEST_CASE("a layout that cannot be valid is refused", "[base][layout]") {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  CHECK(error_of([] { Layout({2, -1}, {1, 1}, 0); }) == Containing{"negative extent"});
  CHECK(error_of([] { Layout({2, 3}, {1}, 0); }) == Containing{"has 2 axes"});
  CHECK(error_of([] { Layout({kMost, 2}, {0, 0}, 0); }) == Containing{"overflows"});
  CHECK(error_of([] { Layout({0, kMost, 2}, {0, 0, 0}, 0); }) == Containing{"overflows"});
  CHECK(error_of([] { Layout({3}, {kMost}, 0); }) == Containing{"overflows"});
  CHECK(error_of([] { Layout({1}, {-kMost - 1}, 0); }) == Containing{"overflows"});
  CHECK(error_of([] { Layout({}, {}, kMost); }) == Containing{"overflows"});
  CHECK(error_of([] { Layout(Shape(65, 1), Strides(65), 0); }) == Containing{"limit on rank"});
}

TEST_CASE("transforms of a layout pick the elements that they name", "[base][layout]") {
  const Layout matrix = Layout::contiguous({2, 3});
  CHECK(positions_of(matrix.transposed(0, 1)) == Index{0, 3, 1, 4, 2, 5});
  CHECK(positions_of(matrix.sliced(1, 2, 2, -2)) == Index{2, 0, 5, 3});
  CHECK(matrix.selected(0, 1) == Layout({3}, {1}, 3));
  CHECK(matrix.unsqueezed(1) == Layout({2, 1, 3}, {3, 3, 1}, 0));
  CHECK(Layout::contiguous({2, 3, 4}).permuted({2, 0, 1}) == Layout({4, 2, 3}, {1, 12, 4}, 0));
  CHECK_THROWS_AS(matrix.transposed(0, 2), Error);
  CHECK_THROWS_AS(matrix.permuted({1, 1}), Error);
  CHECK_THROWS_AS(matrix.sliced(1, 1, 2, 2), Error);
  CHECK_THROWS_AS(matrix.selected(0, 2), Error);
  CHECK_THROWS_AS(matrix.position_of({0, 3}), Error);
  CHECK_THROWS_AS(matrix.position_of({0}), Error);
}

TEST_CASE("what a layout says of itself agrees with its positions", "[base][layout]") {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    Shape shape(random.between(0, 4));
    std::generate(shape.begin(), shape.end(), [&] { return random.between(1, 4); });
    const Layout layout = random_layout(random, shape);
    CAPTURE(shape, layout.strides(), layout.offset());
    const Index positions = positions_of(layout);
    Index dense(positions.size());
    std::iota(dense.begin(), dense.end(), layout.offset());
    const std::int64_t flat = random.between(0, layout.element_count() - 1);
    REQUIRE(layout.is_contiguous() == (positions == dense));
    REQUIRE(layout.storage_begin() == *std::min_element(positions.begin(), positions.end()));
    REQUIRE(layout.storage_end() == *std::max_element(positions.begin(), positions.end()) + 1);
    REQUIRE(layout.position_of(unravel(flat, shape)) == positions[flat]);
    REQUIRE(positions_of(fuse_axes(layout)) == positions);
    REQUIRE((!layout.is_contiguous() || fuse_axes(layout).rank() == 1));
  }
}

}  // namespace tenspect::test
