#include "tenspect/statistics.hpp"

#include <cmath>
#include <limits>

#include "base/byte_order.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "support/conditions.hpp"
#include "support/elements.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/passes/statistics_pass.hpp"
#include "tenspect/distribution.hpp"

namespace tenspect::test {
namespace {

constexpr double kStatisticsInfinity = std::numeric_limits<double>::infinity();
constexpr double kStatisticsNan = std::numeric_limits<double>::quiet_NaN();

/// In long double, which holds the square of any float64.
struct TwoPassStatistics {
  std::array<std::int64_t, 3> nans_infinities_zeros{};
  std::int64_t finite_count = 0;
  double min = kStatisticsInfinity;
  double max = -kStatisticsInfinity;
  long double mean = 0;
  long double deviation = 0;

  explicit TwoPassStatistics(const std::vector<double>& values) {
    for (const double value : values) {
      nans_infinities_zeros[0] += std::isnan(value) ? 1 : 0;
      nans_infinities_zeros[1] += std::isinf(value) ? 1 : 0;
      nans_infinities_zeros[2] += value == 0 ? 1 : 0;
      if (std::isfinite(value)) {
        ++finite_count;
        min = std::min(min, value);
        max = std::max(max, value);
        mean += value;
      }
    }
    mean /= std::max<std::int64_t>(finite_count, 1);
    for (const double value : values) {
      deviation += std::isfinite(value) ? (value - mean) * (value - mean) : 0;
    }
    deviation = std::sqrt(deviation / std::max<std::int64_t>(finite_count, 1));
  }
};

void check_against_two_passes(const Tensor& tensor, const std::vector<double>& values) {
  constexpr long double kTolerance = 1e-6;
  const TwoPassStatistics expected(values);
  CAPTURE(name_of(tensor.dtype()), tensor.shape(), expected.mean, expected.deviation);
  on_every_simd_target([&] {
    const Statistics found = statistics(tensor);
    CHECK(std::array{found.nan_count, found.infinity_count, found.zero_count} ==
          expected.nans_infinities_zeros);
    REQUIRE(found.finite.has_value() == (expected.finite_count > 0));
    if (found.finite) {
      CHECK(to_double(found.finite->min) == expected.min);
      CHECK(to_double(found.finite->max) == expected.max);
      CHECK(std::abs(found.finite->mean - expected.mean) <=
            kTolerance * std::max(std::abs(expected.mean), expected.deviation));
      CHECK(std::abs(found.finite->standard_deviation - expected.deviation) <=
            kTolerance * expected.deviation);
    }
  });
}

/// Several chunks and a tail that fills no vector.
template <class Value>
void check_generated_statistics(DType dtype, const std::function<double(int)>& generate) {
  constexpr int kCount = 150'003;
  std::vector<Value> stored(kCount);
  for (int i = 0; i < kCount; ++i) {
    stored[i] = static_cast<Value>(generate(i));
  }
  check_against_two_passes(Tensor::from_values(dtype, {kCount}, stored),
                           {stored.begin(), stored.end()});
}

}  // namespace

TEST_CASE("float32 statistics hold where naive sums fail", "[base][statistics]") {
  Random random(6);
  const auto check = [](const char* kind, const std::function<double(int)>& generate) {
    INFO(kind);
    check_generated_statistics<float>(DType::Float32, generate);
  };
  const auto noise = [&] { return 2 * random.uniform() - 1; };
  check("near zero", [&](int) { return noise(); });
  check("1e6 +- 1", [&](int) { return 1e6 + noise(); });
  check("near 1e-25", [&](int) { return 1e-25 * (3 + noise()); });
  check("subnormal", [&](int) { return 1e-42 * noise(); });
  check("near the maximum", [&](int) { return 3.4e38 - 1e36 * random.uniform(); });
  check("both extremes", [&](int) { return 3.4e38 * noise(); });
  check("a huge first value", [&](int i) { return i == 0 ? 1e30 : noise(); });
  check("a drift", [&](int i) { return i * 1e3 + noise(); });
  check("constant", [&](int) { return 0.1; });
  check("a run of NaNs", [&](int i) { return i < 70'000 ? kStatisticsNan : 1e6 + noise(); });
}

TEST_CASE("float64 statistics hold where squares overflow or vanish", "[base][statistics]") {
  Random random(7);
  const double scale = GENERATE(1.7e308, 1e160, 1e-170, 1e-310);
  check_generated_statistics<double>(DType::Float64,
                                     [&](int) { return scale * (2 * random.uniform() - 1); });
}

TEST_CASE("a small spread far from zero survives in wide types", "[base][statistics]") {
  Random random(8);
  check_generated_statistics<double>(DType::Float64, [&](int) { return 1e9 + random.uniform(); });
  check_generated_statistics<std::int32_t>(DType::Int32, [&](int i) { return 2e9 + i % 3; });
  check_generated_statistics<std::int64_t>(DType::Int64, [&](int i) { return 1e12 + i % 3; });
}

TEST_CASE("long tensors of narrow floats agree with their decoded values", "[base][statistics]") {
  constexpr std::int64_t kCount = 40'003;
  Random random(10);
  for (const DType dtype : {DType::Float8E4M3FN, DType::Float8E5M2, DType::BFloat16}) {
    const std::string codes = random_bytes(random, packed_bytes(dtype, kCount));
    std::vector<double> finite(kCount);
    std::generate(finite.begin(), finite.end(), [&] { return 64 + 4 * random.normal(); });
    for (const Tensor& tensor : {Tensor::from_bytes(dtype, {kCount}, bytes_of(codes)),
                                 tensor_of(dtype, {kCount}, finite)}) {
      check_against_two_passes(tensor, doubles_of(tensor));
    }
  }
}

TEST_CASE("a special value counts at every position of a short tensor", "[base][statistics]") {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    for (std::int64_t count = 0; count < 70; ++count) {
      // No zero, so that a padded tail would show in the minimum or the count of zeros.
      std::vector<double> values(count, 3);
      const std::array specials{kStatisticsNan, kStatisticsInfinity, -kStatisticsInfinity, -0.0,
                                9.0};
      for (std::int64_t back = 1; back <= std::min<std::int64_t>(count, 2); ++back) {
        values[count - back] = specials.at((count + back) % specials.size());
      }
      check_against_two_passes(tensor_of(dtype, {count}, values), values);
    }
  }
}

TEST_CASE("statistics of every plain dtype follow the layout", "[base][statistics]") {
  Random random(9);
  for (const DTypeInfo& info : dtype_table()) {
    if (info.kind == DTypeKind::Opaque || info.kind == DTypeKind::Quantised ||
        (is_packed(info.dtype) && info.block_bytes > 1)) {
      continue;
    }
    const Layout layout = random_layout(random, {7, 5, 9});
    std::vector<double> values(layout.storage_end());
    const double low = info.dtype == DType::Float8E8M0FNU ? 0.5 : 0;
    std::generate(values.begin(), values.end(), [&] { return random.bits() % 3 == 0 ? low : 1; });
    const Tensor view = tensor_of(info.dtype, {std::ssize(values)}, values).with_layout(layout);
    std::vector<double> picked;
    for (const std::int64_t position : positions_of(layout)) {
      picked.push_back(values[position]);
    }
    check_against_two_passes(view, picked);
  }
}

TEST_CASE("integer extremes are exact over all 64 bits", "[base][statistics]") {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  std::vector<std::int64_t> values(101, kMost - 2);
  values[37] = -kMost;
  values[100] = kMost - 1;
  std::vector<std::uint64_t> near_top(101, ~std::uint64_t{0} - 2);
  near_top[0] += 1;
  near_top[99] -= 1;
  on_every_simd_target([&] {
    const auto found = statistics(Tensor::from_values(DType::Int64, {101}, values)).finite.value();
    CHECK(std::get<std::int64_t>(found.min) == -kMost);
    CHECK(std::get<std::int64_t>(found.max) == kMost - 1);
    const auto top = statistics(Tensor::from_values(DType::UInt64, {101}, near_top)).finite.value();
    CHECK(std::get<std::uint64_t>(top.min) == near_top[99]);
    CHECK(std::get<std::uint64_t>(top.max) == near_top[0]);
    CHECK(top.standard_deviation == Approx(std::sqrt(2.0 / 101)));
  });
}

TEST_CASE("statistics do not depend on the thread count, to the last bit", "[base][statistics]") {
  Random random(10);
  std::vector<float> values(1'000'003);
  std::generate(values.begin(), values.end(), [&] { return static_cast<float>(random.uniform()); });
  const Tensor tensor = Tensor::from_values(DType::Float32, {std::ssize(values)}, values);
  FiniteSummary alone;
  with_threads(1, [&] { alone = statistics(tensor).finite.value(); });
  for (const std::size_t threads : {2, 3, 7, 64}) {
    with_threads(threads, [&] {
      const FiniteSummary shared = statistics(tensor).finite.value();
      CHECK(shared.mean == alone.mean);
      CHECK(shared.standard_deviation == alone.standard_deviation);
      CHECK(shared.sketch == alone.sketch);
    });
  }
}

TEST_CASE("statistics taken along with other passes are the same, to the last bit",
          "[base][statistics]") {
  Random random(11);
  std::vector<float> values(300'000);
  std::generate(values.begin(), values.end(), [&] { return static_cast<float>(random.uniform()); });
  values[200'001] = std::numeric_limits<float>::quiet_NaN();
  const Tensor stored = Tensor::from_values(DType::Float32, {std::ssize(values)}, values);
  const Layout layout =
      GENERATE(Layout::contiguous({500, 600}), Layout::column_major({3, 1, 100'000}),
               Layout({400, 600}, {600, 1}, 77), Layout({500, 600}, {-600, 1}, 499 * 600),
               Layout({500, 300}, {600, 2}, 0), Layout({2, 100'000}, {0, 1}, 0));
  const Tensor tensor = stored.with_layout(layout);
  const StatisticsPass alone = distinct_statistics_pass(tensor);
  const StatisticsPass shared = statistics_after(tensor, [](const Tensor& stand_in) {
    static_cast<void>(stand_in.at(Index(stand_in.rank())));
    static_cast<void>(AxisStatistics(stand_in, -1));
    static_cast<void>(largest_values(stand_in, 3));
  });
  CHECK(shared.statistics.nan_count == alone.statistics.nan_count);
  CHECK(shared.statistics.finite->mean == alone.statistics.finite->mean);
  CHECK(shared.statistics.finite->standard_deviation ==
        alone.statistics.finite->standard_deviation);
  CHECK(shared.statistics.finite->sketch == alone.statistics.finite->sketch);
  CHECK(shared.first_nan_tile.value_or(Box{}).start == alone.first_nan_tile.value_or(Box{}).start);
}

}  // namespace tenspect::test
