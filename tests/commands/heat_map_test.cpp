#include <algorithm>
#include <cmath>
#include <limits>

#include "commands/heat_map.hpp"
#include "layout/shape.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr double kHeatTestNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kHeatTestInfinity = std::numeric_limits<double>::infinity();

Tensor heat_test_vector(const std::vector<double>& values) {
  return Tensor::from_values(DType::Float64, {std::ssize(values)}, values);
}

std::size_t heat_cell_holding(const HeatMap& map, std::int64_t flat) {
  return flat / map.matrix.columns / map.block.rows * map.grid.columns +
         flat % map.matrix.columns / map.block.columns;
}

}  // namespace

TEST_CASE("pooling keeps a lone outlier or NaN in its cell, in any layout", "[heat_map]") {
  Random random(3);
  for (int trial = 0; trial < 150; ++trial) {
    Shape shape;
    for (std::int64_t axis = random.between(1, 4); axis > 0; --axis) {
      shape.push_back(random.between(1, 5));
    }
    shape.back() += trial % 50 == 0 ? 3000 : 40;
    const Layout layout = random_layout(random, shape);
    // The outlier that is nearest to zero would be lost to pooling by magnitude.
    const double outlier = std::vector{kHeatTestNan, -kHeatTestInfinity, 1.0, 900.0}[trial % 4];
    const std::int64_t flat = random.between(0, layout.element_count() - 1);
    std::vector<double> storage(layout.storage_end(), 100);
    storage[layout.position_of(unravel(flat, shape))] = outlier;
    const GridSize largest{random.between(3, 6), random.between(3, 6)};
    const HeatMap map = heat_map(heat_test_vector(storage).with_layout(layout), largest);
    CAPTURE(trial, shape);
    REQUIRE(map.grid.rows <= largest.rows);
    REQUIRE(map.grid.columns <= largest.columns);
    const double cell = map.cells.at(heat_cell_holding(map, flat));
    REQUIRE((std::isnan(outlier) ? std::isnan(cell) : cell == outlier));
    REQUIRE(std::count(map.cells.begin(), map.cells.end(), 100.0) == std::ssize(map.cells) - 1);
  }
}

TEST_CASE("each cell covers its own block, across boxes and wide rows", "[heat_map]") {
  Random random(4);
  for (const Shape& shape :
       {Shape{300, 310}, Shape{4, 20'000}, Shape{25'000, 3}, Shape{70'001}, Shape{7, 40, 9, 30}}) {
    for (const Layout& layout : {Layout::contiguous(shape), Layout::column_major(shape)}) {
      // With both signs in each block, a cell is its largest magnitude.
      std::vector<std::int32_t> storage(layout.storage_end());
      for (std::int32_t& value : storage) {
        value = static_cast<std::int32_t>(random.between(-1'000'000, 1'000'000));
      }
      const Tensor tensor =
          Tensor::from_values(DType::Int32, {std::ssize(storage)}, storage).with_layout(layout);
      const HeatMap map = heat_map(tensor, {7, 9});
      std::vector<double> expected(map.cells.size());
      const std::vector<std::int32_t> values = tensor.to_vector<std::int32_t>();
      for (std::size_t flat = 0; flat < values.size(); ++flat) {
        double& cell = expected.at(heat_cell_holding(map, static_cast<std::int64_t>(flat)));
        cell = std::max<double>(cell, std::abs(values[flat]));
      }
      CAPTURE(shape, layout.strides());
      CHECK(map.cells == expected);
    }
  }
}

TEST_CASE("a heat map lays any rank out as the squarest matrix", "[heat_map]") {
  const auto matrix_of = [](const Shape& shape) {
    const HeatMap map = heat_map(arange(DType::Float32, shape), {64, 64});
    return Shape{map.matrix.rows, map.matrix.columns};
  };
  CHECK(matrix_of({}) == Shape{1, 1});
  CHECK(matrix_of({100}) == Shape{4, 32});
  CHECK(matrix_of({100, 1}) == Shape{100, 1});
  CHECK(matrix_of({3, 20, 20}) == Shape{60, 20});
  CHECK(matrix_of({20, 20, 3}) == Shape{20, 60});
  CHECK(error_of([&] { matrix_of({0, 3}); }) == Containing{"no elements"});
}

TEST_CASE("an error map is exact, and takes equal non-finite values as equal", "[heat_map]") {
  const HeatMap floats = error_heat_map(
      heat_test_vector({kHeatTestNan, kHeatTestInfinity, 1, 1, 1}),
      heat_test_vector({kHeatTestNan, kHeatTestInfinity, -2, kHeatTestInfinity, kHeatTestNan}),
      {8, 8});
  CHECK(std::vector(floats.cells.begin(), floats.cells.end() - 1) ==
        std::vector<double>{0, 0, 3, kHeatTestInfinity});
  CHECK(std::isnan(floats.cells.back()));

  constexpr std::int64_t kLarge = std::int64_t{1} << 62;
  const HeatMap integers = error_heat_map(
      Tensor::from_values(DType::Int64, {2}, std::vector{kLarge, kLarge}),
      Tensor::from_values(DType::UInt64, {2}, std::vector{kLarge, kLarge + 1}), {8, 8});
  CHECK(integers.cells == std::vector<double>{0, 1});
}

TEST_CASE("a block holds whole pixels of an image with its channels last", "[heat_map]") {
  CHECK(heat_map(arange(DType::Float32, {20, 20, 3}), {20, 30}).block == GridSize{1, 3});
  CHECK(heat_map(arange(DType::Float32, {20, 20, 3}), {20, 60}).block == GridSize{1, 1});
}

}  // namespace tenspect::test
