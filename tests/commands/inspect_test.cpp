#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "commands/inspect/coverage.hpp"
#include "commands/inspect/examination.hpp"
#include "commands/inspect/histogram.hpp"
#include "commands/inspect/notable_slices.hpp"
#include "commands/inspect/suspicion.hpp"
#include "commands/inspect/totals.hpp"
#include "layout/scalar_text.hpp"
#include "support/conditions.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect::test {
namespace {

constexpr double kInspectNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInspectInfinity = std::numeric_limits<double>::infinity();

Tensor float64_vector(const std::vector<double>& values) {
  return Tensor::from_values(DType::Float64, {std::ssize(values)}, values);
}

std::vector<SuspicionKind> suspicion_kinds(const Tensor& tensor) {
  std::vector<SuspicionKind> kinds;
  for (const Suspicion& suspicion : suspicions_of(tensor, statistics_pass(tensor))) {
    kinds.push_back(suspicion.kind);
  }
  return kinds;
}

Histogram whole_histogram(const Tensor& tensor) {
  return histogram_of(tensor, *statistics(tensor).finite);
}

template <class Float>
void check_values_at_edges(Float low) {
  const auto high = static_cast<Float>(low + 1.1);
  const auto tensor_from = [](const std::vector<Float>& values) {
    return Tensor::from_values(sizeof(Float) == 4 ? DType::Float32 : DType::Float64,
                               {std::ssize(values)}, values);
  };
  std::vector<Float> values{low, high};
  Histogram expected = whole_histogram(tensor_from(values));
  // Each odd value has a block to itself, among values that leave no doubt.
  const auto add_block = [&](Float odd) {
    values.resize(values.size() + 2047, static_cast<Float>(low + 0.01));
    values.push_back(odd);
    expected.front().count += 2047;
  };
  for (std::size_t bin = 1; bin < expected.size(); ++bin) {
    const auto edge = static_cast<Float>(to_double(expected[bin].low));
    for (const Float odd : {std::nextafter(edge, low), edge, std::nextafter(edge, high),
                            static_cast<Float>(edge + 0.01)}) {
      add_block(odd);
      ++expected[odd < to_double(expected[bin].low) ? bin - 1 : bin].count;
    }
  }
  add_block(-std::numeric_limits<Float>::infinity());
  add_block(std::numeric_limits<Float>::quiet_NaN());
  add_block(low);
  ++expected.front().count;
  on_every_simd_target([&] {
    CHECK(std::ranges::equal(whole_histogram(tensor_from(values)), expected, {},
                             &HistogramBin::count, &HistogramBin::count));
  });
}

}  // namespace

TEST_CASE("slices are named by how they differ from the usual one", "[inspect]") {
  Random random(8);
  std::vector<double> values(200 * 64);
  std::ranges::generate(values, [&] { return random.normal(); });
  const auto notable_in = [&](const Shape& shape) {
    const auto all = Tensor::from_values(DType::Float64, {std::ssize(values)}, values);
    return notable_slices(AxisStatistics(all.reshaped(shape), 0));
  };
  CHECK(notable_in({200, 64}).outliers.empty());
  CHECK(notable_in({200 * 64}).outliers.empty());
  CHECK(notable_in({200 * 64}).faint.empty());
  values[3] = 1e-30;
  CHECK(notable_in({200 * 64}).faint == std::vector<std::int64_t>{3});

  for (std::size_t column = 0; column < 64; ++column) {
    values[10 * 64 + column] *= 8;
    values[20 * 64 + column] *= 1e-3;
    values[30 * 64 + column] = 0;
    values[40 * 64 + column] = 1;
  }
  values[50 * 64] = -12;
  const NotableSlices notable = notable_in({200, 64});
  REQUIRE(notable.outliers.size() == 2);
  CHECK(notable.outliers[0].index == 10);
  CHECK(notable.outliers[1].index == 50);
  CHECK(notable.outliers[1].measure == OutlyingSlice::Measure::Peak);
  CHECK(notable.faint == std::vector<std::int64_t>{20});
  CHECK(notable.dead == std::vector<std::int64_t>{30});
  CHECK(notable.constant == std::vector<std::int64_t>{40});
}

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
  const std::vector<Suspicion> found = suspicions_of(tensor, statistics_pass(tensor));
  REQUIRE(found.size() == 2);
  CHECK(*found[0].first_index == Index{0, 2});
  CHECK(*found[1].first_index == Index{0, 1});
}

TEST_CASE("a late NaN is located from one tile of the statistics pass", "[inspect]") {
  std::vector<double> values(200'000, 1);
  values[70'003] = kInspectInfinity;
  values[150'007] = values[199'999] = kInspectNan;
  const Tensor tensor = Tensor::from_values(DType::Float64, {2, 100, 1000}, values);
  const StatisticsPass pass = statistics_pass(tensor);
  REQUIRE(pass.first_nan_tile);
  CHECK(pass.first_nan_tile->element_count() < tensor.element_count());
  const std::vector<Suspicion> found = suspicions_of(tensor, pass);
  CHECK(*found.at(0).first_index == Index{1, 50, 7});
  CHECK(*found.at(1).first_index == Index{0, 70, 3});
}

TEST_CASE("a broadcast view is examined once, and counted in full", "[inspect]") {
  constexpr std::int64_t kCopies = 1'000'000'000'000;
  const NamedTensors::Entry entry{
      "t", float64_vector({0, 4, kInspectNan}).with_layout({{kCopies, 3}, {0, 1}, 0})};
  Inspection inspection;
  inspection.tensors.push_back({.entry = &entry});
  examine(inspection, {.histogram = true});
  const Findings& findings = *inspection.tensors[0].findings;
  CHECK(findings.statistics.finite->standard_deviation == 2);
  CHECK(findings.statistics.nan_count == kCopies);
  CHECK(findings.statistics.zero_count == kCopies);
  CHECK(findings.histogram.back().count == kCopies);
  CHECK(*findings.suspicions.at(0).first_index == Index{0, 2});
}

TEST_CASE("an unreadable tensor with no saved bytes has an empty storage", "[inspect]") {
  NamedTensors tensors;
  tensors.register_tensor("sparse", Tensor(DType::Float32, Layout::contiguous({3}),
                                           Existing{unreadable_storage("it is sparse", {})}));
  CHECK(StorageMap(tensors).all().at(0)->size_bytes == 0);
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

TEST_CASE("a value at or beside a bin's edge is counted where it belongs", "[inspect]") {
  check_values_at_edges(-0.3F);
  check_values_at_edges(1e4F);
  check_values_at_edges(-0.3);
  check_values_at_edges(1e11);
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
  const NamedTensors::Entry first{"a", float64_vector({1, 2, kInspectNan})};
  const NamedTensors::Entry second{"b", float64_vector({-7, 0, 30})};
  Inspection inspection;
  inspection.tensors.push_back({.entry = &first});
  inspection.tensors.push_back({.entry = &second});
  examine(inspection, {.statistics = true});
  const Statistics combined = combined_statistics(all_tensors_of(inspection));
  const Statistics whole = statistics(float64_vector({1, 2, kInspectNan, -7, 0, 30}));
  CHECK(to_double(combined.finite->min) == -7);
  CHECK(to_double(combined.finite->max) == 30);
  CHECK(combined.finite->mean == Approx(whole.finite->mean));
  CHECK(combined.finite->standard_deviation == Approx(whole.finite->standard_deviation));
  CHECK(combined.nan_count == 1);
  CHECK(combined.zero_count == 1);
}

}  // namespace tenspect::test
