#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/scalar_text.hpp"
#include "core/shape.hpp"
#include "ops/heat_map.hpp"
#include "ops/inspect/coverage.hpp"
#include "ops/inspect/histogram.hpp"
#include "ops/inspect/suspicion.hpp"
#include "ops/inspect/totals.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr double kInspectNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInspectInfinity = std::numeric_limits<double>::infinity();

Tensor float64_vector(const std::vector<double>& values) {
  return Tensor::from_values(DType::Float64, {std::ssize(values)}, values);
}

std::vector<SuspicionKind> suspicion_kinds(const Tensor& tensor) {
  std::vector<SuspicionKind> kinds;
  for (const Suspicion& suspicion : suspicions_of(tensor, statistics(tensor))) {
    kinds.push_back(suspicion.kind);
  }
  return kinds;
}

Histogram whole_histogram(const Tensor& tensor) {
  return histogram_of(tensor, *statistics(tensor).finite);
}

std::size_t heat_cell_holding(const HeatMap& map, std::int64_t flat) {
  return flat / map.matrix.columns / map.block.rows * map.grid.columns +
         flat % map.matrix.columns / map.block.columns;
}

}  // namespace

TEST_CASE("coverage counts exactly the bytes that any view reads", "[inspect]") {
  Random random(11);
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<SavedView> views;
    std::set<std::int64_t> read;
    for (std::int64_t view = random.between(1, 3); view > 0; --view) {
      Shape shape;
      Strides strides;
      for (std::int64_t axis = random.between(0, 3); axis > 0; --axis) {
        shape.push_back(random.between(0, 4));
        strides.push_back(random.between(-6, 12));
      }
      const std::int64_t width = 2 * random.between(1, 2);
      views.push_back({width == 2 ? DType::Int16 : DType::Float32, Layout::strided(shape, strides),
                       random.between(0, 9)});
      for (const std::int64_t position : positions_of(views.back().layout)) {
        for (std::int64_t byte = 0; byte < width; ++byte) {
          read.insert(views.back().start_bytes + position * width + byte);
        }
      }
    }
    const Coverage coverage = CoverageCounter().count(views);
    CAPTURE(trial);
    REQUIRE(coverage.is_exact);
    REQUIRE(coverage.bytes == std::ssize(read));
  }
}

TEST_CASE("coverage of huge views is exact alone, and a bound when they interleave", "[inspect]") {
  const SavedView even{DType::Float32, Layout({1'000'000'000}, {4}, 0)};
  const SavedView odd{DType::Float32, Layout({1'000'000'000}, {4}, 1)};
  const Coverage alone = CoverageCounter().count(std::vector{even});
  CHECK(alone.bytes == 4'000'000'000);
  CHECK(alone.is_exact);
  const Coverage both = CoverageCounter().count(std::vector{even, odd});
  CHECK(both.bytes == 8'000'000'000);
  CHECK_FALSE(both.is_exact);
}

TEST_CASE("suspect values are flagged, and ordinary ones are not", "[inspect]") {
  using enum SuspicionKind;
  CHECK(suspicion_kinds(float64_vector({0, -0.0})) == std::vector{AllZeros});
  CHECK(suspicion_kinds(float64_vector({2, 2})) == std::vector{Constant});
  CHECK(suspicion_kinds(float64_vector({0, 0, kInspectNan})) == std::vector{NaN});
  CHECK(suspicion_kinds(float64_vector({1, -65520})) == std::vector{OverflowsFloat16});
  CHECK(suspicion_kinds(float64_vector({1, 65519})).empty());
  CHECK(suspicion_kinds(float64_vector({0})).empty());
  CHECK(suspicion_kinds(float64_vector({})).empty());
  CHECK(suspicion_kinds(tensor_of(DType::Int64, {2}, {1, 100'000})).empty());
}

TEST_CASE("the first NaN and infinity are the first in row-major order", "[inspect]") {
  const Tensor tensor =
      float64_vector({0, kInspectNan, kInspectInfinity, -kInspectInfinity, kInspectNan, 5})
          .with_layout(Layout::column_major({2, 3}));
  const std::vector<Suspicion> found = suspicions_of(tensor, statistics(tensor));
  REQUIRE(found.size() == 2);
  CHECK(*found[0].first_index == Index{0, 2});
  CHECK(*found[1].first_index == Index{0, 1});
}

TEST_CASE("a histogram's counts agree with its edges at every scale", "[inspect]") {
  const double scale = GENERATE(1.0, 1.7e308, 1e-320, 5e-324);
  Random random(5);
  std::vector<double> values{kInspectNan, kInspectInfinity, scale, -scale};
  for (int i = 0; i < 3000; ++i) {
    values.push_back(scale * (static_cast<double>(random.between(-50, 50)) / 50));
  }
  const Histogram histogram = whole_histogram(float64_vector(values));
  std::int64_t total = 0;
  for (const HistogramBin& bin : histogram) {
    const double high = to_double(bin.high);
    CHECK(bin.count == std::count_if(values.begin(), values.end(), [&](double value) {
            return value >= to_double(bin.low) &&
                   (value < high || (value == high && &bin == &histogram.back()));
          }));
    total += bin.count;
  }
  CHECK(total == 3002);
}

TEST_CASE("a histogram of integers is exact over all 64 bits", "[inspect]") {
  constexpr std::int64_t kTop = std::numeric_limits<std::int64_t>::max();
  const Histogram narrow =
      whole_histogram(Tensor::from_values(DType::Int64, {3}, std::vector{kTop, kTop - 2, kTop}));
  REQUIRE(narrow.size() == 3);
  CHECK(std::get<std::int64_t>(narrow[1].low) == kTop - 1);
  CHECK(std::vector{narrow[0].count, narrow[1].count, narrow[2].count} ==
        std::vector<std::int64_t>{1, 0, 2});

  const Histogram wide =
      whole_histogram(Tensor::from_values(DType::Int64, {2}, std::vector{kTop, -kTop - 1}));
  REQUIRE(std::ssize(wide) == kHistogramBins);
  CHECK(std::get<std::int64_t>(wide.back().high) == kTop);
  CHECK(wide.front().count == 1);
  CHECK(wide.back().count == 1);
}

TEST_CASE("combined statistics are those of all the values together", "[inspect]") {
  Inspection inspection;
  for (const Tensor& part : {float64_vector({1, 2, kInspectNan}), float64_vector({-7, 0, 30})}) {
    inspection.tensors.push_back({.tensor = part});
    inspection.tensors.back().findings = std::make_unique<Findings>(Findings{statistics(part)});
  }
  const Statistics combined = combined_statistics(all_tensors_of(inspection));
  const Statistics whole = statistics(float64_vector({1, 2, kInspectNan, -7, 0, 30}));
  CHECK(to_double(combined.finite->min) == -7);
  CHECK(to_double(combined.finite->max) == 30);
  CHECK(combined.finite->mean == Approx(whole.finite->mean));
  CHECK(combined.finite->standard_deviation == Approx(whole.finite->standard_deviation));
  CHECK(combined.nan_count == 1);
  CHECK(combined.zero_count == 1);
}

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
    const double outlier = std::vector{kInspectNan, -kInspectInfinity, 1.0, 900.0}[trial % 4];
    const std::int64_t flat = random.between(0, layout.element_count() - 1);
    std::vector<double> storage(layout.storage_end(), 100);
    storage[layout.position_of(unravel(flat, shape))] = outlier;
    const GridSize largest{random.between(3, 6), random.between(3, 6)};
    const HeatMap map = heat_map(float64_vector(storage).with_layout(layout), largest);
    CAPTURE(trial, shape);
    REQUIRE(map.grid.rows <= largest.rows);
    REQUIRE(map.grid.columns <= largest.columns);
    const double cell = map.cells.at(heat_cell_holding(map, flat));
    REQUIRE((std::isnan(outlier) ? std::isnan(cell) : cell == outlier));
    REQUIRE(std::count(map.cells.begin(), map.cells.end(), 100.0) == std::ssize(map.cells) - 1);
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
      float64_vector({kInspectNan, kInspectInfinity, 1, 1, 1}),
      float64_vector({kInspectNan, kInspectInfinity, -2, kInspectInfinity, kInspectNan}), {8, 8});
  CHECK(std::vector(floats.cells.begin(), floats.cells.end() - 1) ==
        std::vector<double>{0, 0, 3, kInspectInfinity});
  CHECK(std::isnan(floats.cells.back()));

  constexpr std::int64_t kLarge = std::int64_t{1} << 62;
  const HeatMap integers = error_heat_map(
      Tensor::from_values(DType::Int64, {2}, std::vector{kLarge, kLarge}),
      Tensor::from_values(DType::UInt64, {2}, std::vector{kLarge, kLarge + 1}), {8, 8});
  CHECK(integers.cells == std::vector<double>{0, 1});
}

}  // namespace tenspect::test
