#include "tenspect/reshape.hpp"

#include <algorithm>
#include <set>

#include "layout/overlap.hpp"
#include "layout/shape.hpp"
#include "layout/slice.hpp"
#include "plan/advice/seams.hpp"
#include "plan/advice/suggestions.hpp"
#include "plan/graph/rules.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Half are views of a dense tensor. The rest have any small strides, 0 and negative included.
Layout layout_to_reshape(Random& random) {
  Shape shape(random.between(0, 4));
  std::generate(shape.begin(), shape.end(), [&] { return random.between(1, 4); });
  if (random.between(0, 1) == 0) {
    return random_layout(random, shape);
  }
  Strides strides(shape.size());
  std::generate(strides.begin(), strides.end(), [&] { return random.between(-4, 8); });
  return Layout::strided(shape, strides);
}

Shape shape_holding(Random& random, std::int64_t count) {
  Shape shape;
  while (count > 1 || random.between(0, 3) == 0) {
    if (const std::int64_t extent = random.between(1, count); count % extent == 0) {
      shape.push_back(extent);
      count /= extent;
    }
  }
  return shape;
}

/// One step along an axis fixes its stride, so there is only one candidate to try.
bool some_strides_give(const std::vector<std::int64_t>& addresses, const Shape& shape) {
  const Strides steps = Layout::contiguous(shape).strides();
  for (std::size_t element = 0; element < addresses.size(); ++element) {
    const Index index = unravel(static_cast<std::int64_t>(element), shape);
    std::int64_t address = addresses.front();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      address += index[axis] == 0 ? 0 : index[axis] * (addresses[steps[axis]] - addresses.front());
    }
    if (address != addresses[element]) {
      return false;
    }
  }
  return true;
}

TEST_CASE("a reshape is Recompute only when no strides give its addresses", "[plan]") {
  Random random(1);
  int copies = 0;
  int views = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Layout from = layout_to_reshape(random);
    const Shape to = shape_holding(random, from.element_count());
    INFO(list_text(from.shape()) << list_text(from.strides()) << " to " << list_text(to));
    const std::vector<std::int64_t> addresses = positions_of(from);
    const ReshapeAction action = plan_reshape(from, to);
    const bool is_copy = std::holds_alternative<Recompute>(action);
    REQUIRE(is_copy == !some_strides_give(addresses, to));
    REQUIRE(is_copy == !blocking_seams(from, to).empty());
    REQUIRE(std::holds_alternative<NoChange>(action) == (to == from.shape()));
    if (const auto* update = std::get_if<UpdateStrides>(&action)) {
      ++views;
      REQUIRE(positions_of(Layout(to, update->strides, from.offset())) == addresses);
    } else if (is_copy) {
      ++copies;
      const Shape nearest = nearest_view(from, to, Rules::Torch);
      REQUIRE(element_count_of(nearest) == from.element_count());
      REQUIRE(some_strides_give(addresses, nearest));
    }
  }
  CHECK(copies > 1000);
  CHECK(views > 1000);
}

TEST_CASE("a reshape infers -1, takes scalars and empty tensors, and counts", "[plan]") {
  CHECK(plan_reshape(Layout::contiguous({2, 6}), {-1, 4}) == ReshapeAction(UpdateStrides{{4, 1}}));
  CHECK(plan_reshape(Layout::contiguous({2, 6}), {2, -1}) == ReshapeAction(NoChange{}));
  CHECK(plan_reshape(Layout(), {1, 1}) == ReshapeAction(UpdateStrides{{1, 1}}));
  CHECK(plan_reshape(Layout({0, 6}, {1, 7}, 0), {3, 0}) == ReshapeAction(UpdateStrides{{1, 1}}));
  CHECK(error_of([] {
          static_cast<void>(plan_reshape(Layout::contiguous({2, 6}), {5, 2}));
        }) == Containing{"12"});
}

TEST_CASE("Burn's rules are more cautious", "[plan]") {
  const auto verdict = [](const Shape& shape, const Strides& strides, const Shape& to) {
    return std::string(name_of(plan_reshape_under(Rules::Burn, Layout(shape, strides, 0), to)));
  };
  CHECK(verdict({2, 3}, {3, 1}, {2, 3}) == "UpdateStrides");
  CHECK(verdict({2, 3}, {1, 2}, {2, 3}) == "NoChange");
  CHECK(verdict({2, 1, 3}, {3, 9, 1}, {6}) == "Recompute");
  CHECK(verdict({2, 4}, {8, 2}, {4, 2}) == "Recompute");
  CHECK(verdict({2, 1, 4}, {1, 1, 2}, {1, 2, 1, 4}) == "UpdateStrides");
  CHECK(verdict({2, 4, 1}, {1, 2, 1}, {2, 2, 2, 1}) == "UpdateStrides");
  CHECK(verdict({2, 1, 4}, {1, 1, 2}, {2, 1, 2, 2}) == "Recompute");
}

TEST_CASE("a layout overlaps exactly when two indices share an address", "[plan]") {
  Random random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    Shape shape(random.between(0, 4));
    Strides strides(shape.size());
    std::generate(shape.begin(), shape.end(), [&] { return random.between(1, 4); });
    std::generate(strides.begin(), strides.end(), [&] { return random.between(-9, 30); });
    INFO(list_text(shape) << list_text(strides));
    const Layout layout = Layout::strided(shape, strides);
    const std::vector<std::int64_t> addresses = positions_of(layout);
    const bool repeats = std::set(addresses.begin(), addresses.end()).size() < addresses.size();
    REQUIRE(overlap_of(layout) == (repeats ? Overlap::Some : Overlap::None));
  }
}

TEST_CASE("a slice is read as NumPy reads it", "[plan][slice]") {
  const Layout matrix = Layout::contiguous({3, 4});
  CHECK(apply_slice(matrix, "1") == Layout({4}, {1}, 4));
  CHECK(apply_slice(matrix, "[::-1, -3:99:2]") == Layout({3, 2}, {-4, 2}, 9));
  CHECK(apply_slice(matrix, "..., None, 0,").shape() == Shape{3, 1});
  CHECK(apply_slice(matrix, "2:1").shape() == Shape{0, 4});
  CHECK(apply_slice(matrix, "::9223372036854775807").shape() == Shape{1, 4});
  CHECK(apply_slice(matrix, "::-9223372036854775808").offset() == 8);
  const auto error = [&](const std::string& text) {
    return error_of([&] { static_cast<void>(apply_slice(matrix, text)); });
  };
  CHECK(error("0, None, 4") == "index 4 is out of range for axis 1 of shape [3, 4]");
  CHECK(error("0, 0, 0") == Containing{"too many indices"});
  CHECK(error("..., ...") == Containing{"only one"});
  CHECK(error("::0") == Containing{"cannot be 0"});
  CHECK(error("a:b") == Containing{"cannot read 'a:b'"});
  CHECK(error("0,,1") == Containing{"cannot read ''"});
}

}  // namespace
}  // namespace tenspect::test
