#include "tenspect/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/byte_order.hpp"
#include "commands/inspect/histogram.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "support/conditions.hpp"
#include "support/elements.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/context.hpp"

namespace tenspect::test {
namespace {

/// The values in row-major order; of complex numbers, their magnitudes.
std::vector<Wide> exact_values_of(const Tensor& tensor) {
  std::vector<Wide> values;
  for (const Scalar& value : tensor.values()) {
    const auto* const number = std::get_if<Complex>(&value);
    values.push_back(number != nullptr
                         ? std::sqrt(number->real * number->real + number->imag * number->imag)
                         : exact_value(value));
  }
  return values;
}

std::vector<Wide> finite_among(std::vector<Wide> values) {
  std::erase_if(values, [](Wide value) { return !std::isfinite(value); });
  return values;
}

void require_slice(const SliceStatistics& slice, const std::vector<Wide>& all) {
  const std::vector<Wide> values = finite_among(all);
  REQUIRE(slice.nan_count == std::ranges::count_if(all, [](Wide x) { return std::isnan(x); }));
  REQUIRE(slice.infinity_count == std::ssize(all) - std::ssize(values) - slice.nan_count);
  REQUIRE(slice.finite.has_value() == !values.empty());
  if (values.empty()) {
    return;
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  Wide offset = 0;
  Wide squares = 0;
  for (const Wide value : values) {
    offset += (value - least) / values.size();
    squares += value * value;
  }
  Wide variance = 0;
  for (const Wide value : values) {
    variance += (value - least - offset) * (value - least - offset) / values.size();
  }
  const auto is_near = [](double found, Wide wanted, Wide scale) {
    return found == static_cast<double>(wanted) || std::abs(found - wanted) <= 1e-11L * scale;
  };
  REQUIRE((exact_value(slice.finite->min) == least && exact_value(slice.finite->max) == greatest));
  REQUIRE(is_near(slice.finite->mean, least + offset, std::max(-least, greatest)));
  REQUIRE(is_near(slice.finite->standard_deviation, std::sqrt(variance),
                  greatest - least + 1e-5L * std::abs(least)));
  REQUIRE(is_near(slice.finite->norm, std::sqrt(squares), std::sqrt(squares)));
}

void require_per_axis(const Tensor& tensor, const std::vector<Wide>& values, std::size_t axis) {
  const auto extent = static_cast<std::size_t>(tensor.shape()[axis]);
  const auto stride = static_cast<std::size_t>(Layout::contiguous(tensor.shape()).strides()[axis]);
  std::vector<std::vector<Wide>> by_slice(extent);
  for (std::size_t i = 0; i < values.size(); ++i) {
    by_slice[i / stride % extent].push_back(values[i]);
  }
  const AxisStatistics slices(tensor, static_cast<std::int64_t>(axis));
  REQUIRE(slices.size() == extent);
  for (std::size_t index = 0; index < extent; index += 1 + extent / 100) {
    require_slice(slices[index], by_slice[index]);
  }
}

void require_top(const Tensor& tensor, const std::vector<Wide>& values, std::size_t count) {
  std::vector<std::pair<Wide, std::int64_t>> order;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) {
      order.emplace_back(-std::abs(values[i]), i);
    }
  }
  const auto top = largest_values(tensor, static_cast<std::int64_t>(count));
  REQUIRE(top.size() == std::min(count, order.size()));
  std::partial_sort(order.begin(), order.begin() + std::ssize(top), order.end());
  for (std::size_t i = 0; i < top.size(); ++i) {
    REQUIRE(top[i].index == unravel(order[i].second, tensor.shape()));
    REQUIRE((top[i].value == tensor.at(top[i].index)));
  }
}

void require_quantiles(const Tensor& tensor, const std::vector<Wide>& all,
                       const std::vector<double>& fractions) {
  const std::vector<Wide> finite = finite_among(all);
  std::vector<double> values(finite.begin(), finite.end());
  std::sort(values.data(), values.data() + values.size());
  const std::vector<double> found = quantiles(tensor, fractions);
  for (std::size_t i = 0; i < fractions.size(); ++i) {
    if (values.empty()) {
      REQUIRE(std::isnan(found[i]));
      continue;
    }
    const double place = static_cast<double>(values.size() - 1) * fractions[i];
    const double low = values[static_cast<std::size_t>(std::floor(place))];
    const double high = values[static_cast<std::size_t>(std::ceil(place))];
    const Wide wanted = low + (Wide{high} - low) * (place - std::floor(place));
    REQUIRE(std::abs(found[i] - wanted) <= (low == high ? 0 : 4e-16L * std::max(-low, high)));
  }
}

void require_histogram(const Tensor& tensor, const std::vector<Wide>& all) {
  if (const std::optional<FiniteSummary> finite = statistics(tensor).finite) {
    const Histogram histogram = histogram_of(tensor, *finite);
    for (const HistogramBin& bin : histogram) {
      const bool is_closed = &bin == &histogram.back() || !std::holds_alternative<double>(bin.low);
      const Wide low = exact_value(bin.low);
      const Wide high = exact_value(bin.high);
      REQUIRE(bin.count == std::ranges::count_if(all, [&](Wide value) {
                return value >= low && (is_closed ? value <= high : value < high);
              }));
    }
  }
}

/// Random bits reach every exponent, and NaN and infinity. Few of them make ties.
Tensor random_view(Random& random, DType dtype, const Shape& shape) {
  Layout layout = random_layout(random, shape);
  if (!shape.empty() && random.between(0, 4) == 0) {
    Strides strides = layout.strides();
    strides[random.bits() % strides.size()] = 0;
    layout = Layout::strided(shape, strides);
  }
  const std::int64_t count = layout.storage_end() + 8 - layout.storage_end() % 8;
  std::string bytes = random_bytes(random, packed_bytes(dtype, count));
  const auto period = static_cast<std::size_t>(packed_bytes(dtype, random.between(1, 5)));
  for (std::size_t i = random.between(0, 2) == 0 ? period : bytes.size(); i < bytes.size(); ++i) {
    bytes[i] = bytes[i - period];
  }
  return Tensor::from_bytes(dtype, {count}, bytes_of(bytes)).with_layout(layout);
}

}  // namespace

TEST_CASE("distributions agree with a plain reference on random layouts", "[distribution]") {
  Random random(16);
  on_every_simd_target([&] {
    for (const DType dtype :
         {DType::Bool,           DType::Int4,          DType::Int8,         DType::UInt8,
          DType::Int16,          DType::UInt16,        DType::Int32,        DType::UInt32,
          DType::Int64,          DType::UInt64,        DType::Float4E2M1FN, DType::Float8E5M2,
          DType::Float8E4M3FNUZ, DType::Float8E8M0FNU, DType::Float16,      DType::BFloat16,
          DType::Float32,        DType::Float64,       DType::Complex32,    DType::Complex64}) {
      for (int trial = 0; trial < 3; ++trial) {
        const Tensor tensor = random_view(random, dtype, random_shape(random, 2000));
        INFO(name_of(dtype) << " " << list_text(tensor.shape()) << " "
                            << list_text(tensor.layout().strides()));
        const std::vector<Wide> values = exact_values_of(tensor);
        if (tensor.rank() > 0) {
          require_per_axis(tensor, values, random.bits() % tensor.rank());
        }
        require_top(tensor, values, static_cast<std::size_t>(random.between(1, 12)));
        require_quantiles(tensor, values, {0.5, 0, 1, random.uniform(), 0.5});
        require_histogram(tensor, values);
      }
    }
  });
}

TEST_CASE("distributions are right across boxes, whatever the thread count", "[distribution]") {
  Random random(17);
  const Shape shape{3, 40, 700};
  std::vector<double> stored(3 * 40 * 700);
  for (double& value : stored) {
    // Zeros, a crowd that takes several passes to tell apart, and an odd NaN.
    const std::int64_t kind = random.between(0, 999);
    value = kind < 400 ? 0 : kind < 900 ? 1 + random.uniform() * 1e-9 : random.normal() * 1e6;
    value = kind == 999 ? NAN : value;
  }
  const Tensor tensor = tensor_of(DType::Float64, shape, stored)
                            .with_layout(Layout::contiguous(shape).permuted({2, 0, 1}));
  const std::vector<Wide> values = exact_values_of(tensor);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    require_per_axis(tensor, values, axis);
  }
  require_top(tensor, values, 50);
  std::vector<double> fractions(50);
  std::ranges::generate(fractions, [&] { return random.uniform(); });
  require_quantiles(tensor, values, fractions);

  // Windows over those values make many boxes of few bytes, and rows that are wider than a box.
  const Tensor windows = tensor.with_layout({{40, 40'000}, {1001, 1}, 0});
  const auto figures = [&] {
    std::vector<double> all = quantiles(windows, std::vector{0.01, 0.7});
    const AxisStatistics columns(windows, -1);
    all.insert(all.end(), {columns[7].finite->mean, columns[39'999].finite->standard_deviation});
    all.push_back(static_cast<double>(largest_values(windows, 9).back().index[0]));
    return all;
  };
  CHECK(Context(1).run(figures) == Context(5).run(figures));
  const Tensor last_column = windows.with_layout(windows.layout().selected(1, 39'999));
  require_slice(AxisStatistics(windows, 1)[39'999], exact_values_of(last_column));
}

TEST_CASE("quantiles interpolate as NumPy does, and ties go to the first index", "[distribution]") {
  const double largest = std::numeric_limits<double>::max();
  const Tensor few = tensor_of(DType::Float32, {2, 3}, {10, -7, NAN, 7, INFINITY, 1});
  CHECK(quantiles(few, std::vector{0.5, 0.25, 1.0}) == std::vector{4.0, -1.0, 10.0});
  CHECK(quantiles(tensor_of(DType::Float64, {2}, {-largest, largest}), std::vector{0.5})[0] == 0);
  CHECK(largest_values(few, 2)[1].index == Index{0, 1});
  CHECK(largest_values(few.with_layout(few.layout().transposed(0, 1)), 2)[1].index == Index{0, 1});
  CHECK(error_of([&] { return quantiles(few, std::vector{50.0}); }) == Containing{"from 0 to 1"});
  CHECK(error_of([&] { return AxisStatistics(few, 2); }) == Containing{"out of range"});
  const Tensor endless = few.with_layout({{1 << 21, 1 << 21}, {0, 0}, 0});
  CHECK(error_of([&] { return AxisStatistics(endless, 0); }) == Containing{"limit"});
  CHECK(quantiles(endless, std::vector{0.5})[0] == 10);
  CHECK(largest_values(endless, 3)[2].index == Index{0, 2});
}

TEST_CASE("distributions read quantised blocks", "[distribution]") {
  const TensorFile file = open(data_path("diff/attention_q8_0.gguf"));
  const Tensor& tensor = file.tensors.begin()->tensor;
  REQUIRE(tensor.dtype() == DType::Q8_0);
  const std::vector<Wide> values = exact_values_of(tensor);
  require_per_axis(tensor, values, 1);
  require_top(tensor, values, 5);
  require_quantiles(tensor, values, {0.1, 0.5});
}

}  // namespace tenspect::test
