#include <cmath>
#include <functional>
#include <limits>

#include "layout/shape.hpp"
#include "report/diff/cause_text.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

const Tolerance kQuantisedGate{0, 0, 0.01};

Tensor gaussian_weights(const Shape& shape, std::uint64_t seed = 1, double spread = 1) {
  Random random(seed);
  std::vector<float> values(static_cast<std::size_t>(element_count_of(shape)));
  for (float& value : values) {
    value = static_cast<float>(spread * random.normal());
  }
  return Tensor::from_values(DType::Float32, shape, values);
}

Tensor byte_image(const Shape& shape) {
  Random random(2);
  std::vector<std::uint8_t> values(static_cast<std::size_t>(element_count_of(shape)));
  for (std::uint8_t& value : values) {
    value = static_cast<std::uint8_t>(random.bits());
  }
  return Tensor::from_values(DType::UInt8, shape, values);
}

/// `change` gets each value and its row-major position.
Tensor with_each_changed(const Tensor& tensor, const std::function<double(double, int)>& change,
                         DType dtype = DType::Float32) {
  std::vector<double> values = doubles_of(tensor);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = change(values[i], static_cast<int>(i));
  }
  return tensor_of(dtype, tensor.shape(), values);
}

Tensor with_noise(const Tensor& tensor, double spread, std::uint64_t seed = 99) {
  Random random(seed);
  return with_each_changed(tensor,
                           [&](double value, int) { return value + spread * random.normal(); });
}

Tensor with_axes(const Tensor& tensor, const std::vector<std::size_t>& axes) {
  return tensor.with_layout(tensor.layout().permuted(axes)).row_major_copy();
}

Tensor reversed_along(const Tensor& tensor, std::size_t axis) {
  const std::int64_t extent = tensor.shape()[axis];
  return tensor.with_layout(tensor.layout().sliced(axis, extent - 1, extent, -1));
}

Tensor rotary_interleaved(const Tensor& weight, std::int64_t heads) {
  return with_axes(weight.reshaped({heads, 2, weight.shape()[0] / heads / 2, -1}), {0, 2, 1, 3})
      .reshaped(weight.shape());
}

/// The cause as the report words it; "passes" or "none" if there is none.
std::string diagnosis(const Tensor& expected, const Tensor& actual, Tolerance tolerance = {}) {
  const TensorDiff found =
      diff(expected, actual, {tolerance.rtol, tolerance.atol, tolerance.max_rel_rmse, true})
          .tensors.at(0);
  return found.cause    ? cause_text(*found.cause, expected.shape())
         : found.passes ? "passes"
                        : "none";
}

}  // namespace

TEST_CASE("values stored in another order of axes are found under any shape", "[diff]") {
  const Tensor matrix = gaussian_weights({4, 8});
  CHECK(diagnosis(matrix, with_axes(matrix, {1, 0}).reshaped({4, 8})) ==
        "EXPECTED with its axes permuted to [1, 0], then reshaped: its values in column-major "
        "order");
  const Tensor image = gaussian_weights({1, 3, 4, 5});
  const Tensor channels_last = with_axes(image, {0, 2, 3, 1});
  for (const Shape& shape : {Shape{1, 3, 4, 5}, Shape{4, 5, 3}, Shape{60}}) {
    CHECK(diagnosis(image, channels_last.reshaped(shape)) ==
          std::string("EXPECTED with its axes permuted to [0, 2, 3, 1], ") +
              (shape.size() == 3 ? "unit axes aside" : "then reshaped"));
    CHECK(diagnosis(image, gaussian_weights(shape, 7)) == "none");
  }
}

TEST_CASE("reordered slices are found though a piece of them cannot tell them apart", "[diff]") {
  Random random(3);
  const std::vector<std::size_t> order = random.permutation(12);
  for (const std::int64_t varied_rows : {600, 2}) {
    std::vector<double> before(600 * 12);
    std::vector<double> after(before.size());
    for (std::size_t column = 0; column < 12; ++column) {
      for (std::int64_t i = 0; i < varied_rows; ++i) {
        before[(varied_rows == 2 ? 49 * column + i : i) * 12 + column] = random.normal();
      }
    }
    for (std::size_t i = 0; i < after.size(); ++i) {
      after[i] = before[i - i % 12 + order[i % 12]];
    }
    const DiffResult result = diff(tensor_of(DType::Float32, {600, 12}, before),
                                   tensor_of(DType::Float32, {600, 12}, after));
    CHECK(std::get<Reordered>(result.tensors.at(0).cause.value()).order ==
          Index(order.begin(), order.end()));
  }
}

TEST_CASE("a square weight saved transposed has its axes permuted", "[diff]") {
  const Tensor weight = gaussian_weights({96, 96});
  const Containing transposed{"axes permuted to [1, 0]"};
  CHECK(diagnosis(weight, with_axes(weight, {1, 0})) == transposed);
  const Tensor noisy = with_noise(with_axes(weight, {1, 0}), 1e-3);
  CHECK(diagnosis(weight, noisy) == "none");
  CHECK(diagnosis(weight, noisy, {0, 0.01}) == transposed);
  CHECK(diagnosis(weight, noisy, kQuantisedGate) == transposed);
  const Tensor mask = with_each_changed(weight, [](double, int i) {
    return i % 96 > i / 96 ? -std::numeric_limits<double>::infinity() : 0;
  });
  CHECK(diagnosis(mask, with_axes(mask, {1, 0})) == transposed);
}

TEST_CASE("NCHW against NHWC has its axes permuted", "[diff]") {
  const Tensor images = gaussian_weights({2, 3, 16, 16});
  const Tensor channels_last = with_axes(images, {0, 2, 3, 1});
  CHECK(diagnosis(images, channels_last) == Containing{"[0, 2, 3, 1]"});
  CHECK(diagnosis(channels_last, images) == Containing{"[0, 3, 1, 2]"});
  CHECK(diagnosis(images, with_noise(channels_last, 0.005), kQuantisedGate) ==
        Containing{"[0, 2, 3, 1]"});
  const Tensor cube = gaussian_weights(Shape(9, 2));
  CHECK(diagnosis(cube, with_axes(cube, {8, 6, 7, 0, 5, 4, 1, 3, 2})) ==
        Containing{"[8, 6, 7, 0, 5, 4, 1, 3, 2]"});
}

TEST_CASE("the same values in the same order are reshaped", "[diff]") {
  const Tensor weight = gaussian_weights({4, 6});
  CHECK(diagnosis(weight, weight.reshaped({6, 4})) == Containing{"reshaped"});
  CHECK(diagnosis(weight.reshaped({1, 24}), weight.reshaped({24, 1})) == Containing{"reshaped"});
  CHECK(diagnosis(weight, gaussian_weights({6, 4}, 5)) == "none");
  CHECK(diagnosis(weight, gaussian_weights({5, 4})) == "none");
}

TEST_CASE("RGB against BGR is reordered along the channels", "[diff]") {
  const Tensor image = byte_image({20, 30, 3});
  CHECK(diagnosis(image, reversed_along(image, 2)) == Containing{"axis 2 reordered to [2, 1, 0]"});
  const Tensor batch = gaussian_weights({2, 3, 8, 8});
  CHECK(diagnosis(batch, reversed_along(batch, 1)) == Containing{"axis 1 reordered to [2, 1, 0]"});
}

TEST_CASE("rows interleaved by a rotary-embedding conversion are reordered", "[diff]") {
  const Tensor weight = gaussian_weights({512, 160}, 3, 0.02);
  const Tensor converted = rotary_interleaved(weight, 4);
  const Containing interleaved{"axis 0 reordered to [0, 64, 1, 65, 2, 66, 3, 67, ...]"};
  CHECK(diagnosis(weight, converted) == interleaved);
  CHECK(diagnosis(weight, converted.cast(DType::BFloat16), {0.004, 0}) == interleaved);
  CHECK(diagnosis(weight, with_noise(converted, 1.9e-4), kQuantisedGate) == interleaved);
  CHECK(diagnosis(weight, with_noise(converted, 4e-4), kQuantisedGate) == "none");
  CHECK(diagnosis(with_axes(weight, {1, 0}), with_axes(converted, {1, 0})) ==
        Containing{"axis 1 reordered"});
  const Tensor bias = gaussian_weights({512, 1});
  CHECK(diagnosis(bias.reshaped({512}), rotary_interleaved(bias, 4).reshaped({512})) ==
        interleaved);
}

TEST_CASE("slices that are equal, sparse or not finite can still be reordered", "[diff]") {
  const Tensor sparse = with_each_changed(gaussian_weights({40, 300}), [](double value, int i) {
    return i == 7 ? std::numeric_limits<double>::quiet_NaN() : i % 701 == 0 ? value : 0;
  });
  CHECK(diagnosis(sparse, reversed_along(sparse, 0)) == Containing{"axis 0 reordered"});
}

TEST_CASE("one-hot rows, duplicated rows and a slow ramp can be reordered", "[diff]") {
  const Tensor weight = gaussian_weights({96, 96});
  const Containing rows{"axis 0 reordered"};
  const Tensor identity = with_each_changed(weight, [](double, int i) { return i % 97 == 0; });
  CHECK(diagnosis(identity, rotary_interleaved(identity, 2)) == rows);
  const std::vector<double> values = doubles_of(weight);
  const Tensor repeats = with_each_changed(weight, [&](double, int i) { return values[i % 480]; });
  CHECK(diagnosis(repeats, rotary_interleaved(repeats, 2)) == rows);
  // Its columns differ by far less than its values do.
  const Tensor ramp = arange(DType::Float32, {1100, 64});
  CHECK(diagnosis(ramp, reversed_along(ramp, 1), {0, 1e-3}) == Containing{"axis 1 reordered"});
}

TEST_CASE("complex tensors can be scaled, and reordered at one magnitude", "[diff]") {
  const auto turns = [](double radius) {
    std::vector<Complex> values;
    values.reserve(120);
    for (int i = 0; i < 120; ++i) {
      values.push_back({radius * std::cos(i), radius * std::sin(i)});
    }
    return Tensor::from_values(DType::Complex128, {10, 12}, values).cast(DType::Complex64);
  };
  CHECK(diagnosis(turns(1), turns(-1.0 / 120)) == "EXPECTED / -120");
  CHECK(diagnosis(turns(1), reversed_along(turns(1), 0)) == Containing{"axis 0 reordered"});
}

TEST_CASE("a sparse matrix is transposed though noise fills its zeros", "[diff]") {
  const Tensor sparse = with_each_changed(
      gaussian_weights({80, 90}), [](double value, int i) { return i % 499 == 0 ? value : 0; });
  CHECK(diagnosis(sparse, with_noise(with_axes(sparse, {1, 0}), 1e-4), kQuantisedGate) ==
        Containing{"transposed"});
}

TEST_CASE("norm weights stored with 1 added are affine", "[diff]") {
  const Tensor weight = gaussian_weights({300}, 4, 0.1);
  const auto plus_one = [](double value, int) { return value + 1; };
  const Tensor stored = with_each_changed(weight, plus_one);
  CHECK(diagnosis(weight, stored) == "EXPECTED + 1");
  CHECK(diagnosis(stored, weight) == "EXPECTED - 1");
  CHECK(diagnosis(weight, stored, kQuantisedGate) == "EXPECTED + 1");
  const Tensor narrow = weight.cast(DType::BFloat16);
  CHECK(diagnosis(narrow, with_each_changed(narrow, plus_one, DType::BFloat16)) == "EXPECTED + 1");
  const Tensor zeros = with_each_changed(weight, [](double, int) { return 0; });
  CHECK(diagnosis(zeros, with_each_changed(zeros, plus_one)) == "EXPECTED + 1");
  CHECK(diagnosis(weight, zeros) == "0 everywhere");
}

TEST_CASE("an image divided by 255 is affine", "[diff]") {
  const Tensor image = byte_image({3, 40, 40});
  const Tensor unit = with_each_changed(image, [](double value, int) { return value / 255; });
  CHECK(diagnosis(image, unit) == "EXPECTED / 255");
  CHECK(diagnosis(unit, image) == "EXPECTED * 255");
  CHECK(diagnosis(image, with_each_changed(image, [](double value, int) {
                    return value / 127.5 - 1;
                  })) == "EXPECTED / 127.5 - 1");
  CHECK(diagnosis(image, with_noise(unit, 1e-4), {0, 1e-3}) == "EXPECTED / 255");
  CHECK(diagnosis(image, with_noise(unit, 1e-4)) == "none");
}

TEST_CASE("a loose tolerance does not bend the scale to make up for a shift", "[diff]") {
  const Tensor image = byte_image({40, 40});
  const Tensor line = with_each_changed(image, [](double value, int) { return 4 * value - 2; });
  CHECK(diagnosis(image, line, kQuantisedGate) == "EXPECTED * 4 - 2");
}

TEST_CASE("the rounding of large values does not drown a small shift", "[diff]") {
  const Tensor image = byte_image({40, 40});
  const Tensor line = with_each_changed(
      image, [](double value, int) { return 2 * value + 3; }, DType::BFloat16);
  CHECK(diagnosis(image, line) == "EXPECTED * 2 + 3");
  const Tensor ramp = arange(DType::Float64, {576});
  const Tensor steep = with_each_changed(
      ramp, [](double value, int) { return 1000 * value + 5; }, DType::Float64);
  CHECK(diagnosis(ramp, steep) == "EXPECTED * 1000 + 5");
}

TEST_CASE("whole numbers in a narrow float do not excuse errors in a wide one", "[diff]") {
  const Tensor image = byte_image({40, 40}).cast(DType::BFloat16);
  const auto doubled_but_for = [&](double error) {
    return with_each_changed(image,
                             [&](double value, int i) { return 2 * value + (i == 9 ? error : 0); });
  };
  CHECK(diagnosis(image, doubled_but_for(0)) == "EXPECTED * 2");
  CHECK(diagnosis(image, doubled_but_for(0.01)) == "none");
}

TEST_CASE("a line through zero is found under rtol alone", "[diff]") {
  Random random(7);
  const Tensor weight = gaussian_weights({1000});
  const Tensor line = with_each_changed(weight, [&](double value, int) {
    return (4.36681 * value - 2.1179) * (1 + 0.008 * (random.uniform() - 0.5));
  });
  CHECK(diagnosis(weight, line, {0.01, 0}) == Containing{"EXPECTED / 0.229 - 2.11"});
}

TEST_CASE("huge integers that are only nearly shifted are not affine", "[diff]") {
  Random random(8);
  std::vector<std::int64_t> expected;
  std::vector<std::int64_t> actual;
  for (int i = 0; i < 100; ++i) {
    expected.push_back(random.between(1LL << 60, 1LL << 62));
    actual.push_back(expected.back() + 1'000'000 + i % 2);
  }
  CHECK(diagnosis(Tensor::from_values(DType::Int64, {100}, expected),
                  Tensor::from_values(DType::Int64, {100}, actual)) == "none");
}

TEST_CASE("a float64 narrowed by way of float32 is rounded", "[diff]") {
  // Just above a tie, which float32 lands on.
  const Tensor exact = tensor_of(DType::Float64, {3}, {1 + 0x1p-8 + 0x1p-40, 0.1, 0.3});
  const Tensor twice = exact.cast(DType::Float32).cast(DType::BFloat16);
  REQUIRE_FALSE(compare(exact.cast(DType::BFloat16), twice).is_equal);
  CHECK(diagnosis(exact, twice) == "EXPECTED rounded to bfloat16");
}

TEST_CASE("one number that noise takes near a rounder one is not rounded", "[diff]") {
  CHECK(diagnosis(tensor_of(DType::Float32, {}, {1.02}), tensor_of(DType::Float32, {}, {1.0005}),
                  {0, 1e-3}) == "none");
}

TEST_CASE("float32 weights that went through bfloat16 and back are rounded", "[diff]") {
  const Tensor weight = gaussian_weights({64, 50});
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float8E4M3FN}) {
    const std::string rounded = "EXPECTED rounded to " + std::string(name_of(dtype));
    CHECK(diagnosis(weight, weight.cast(dtype).cast(DType::Float32)) == rounded);
    CHECK(diagnosis(weight, weight.cast(dtype), {1e-5, 1e-8}) == rounded);
    CHECK(diagnosis(weight, weight.cast(dtype), {0, 0, 1e-5}) == rounded);
  }
  const double infinity = std::numeric_limits<double>::infinity();
  CHECK(diagnosis(tensor_of(DType::Float32, {3}, {0.1, 1e9, 0.3}),
                  tensor_of(DType::Float16, {3}, {0.1, infinity, 0.3})) ==
        "EXPECTED rounded to float16");
}

TEST_CASE("a kernel that left its last three columns wrong has a region", "[diff]") {
  const Tensor output = gaussian_weights({50, 67});
  const Tensor wrong = with_each_changed(
      output, [](double value, int i) { return i % 67 < 64 ? value : 7 - value; });
  const Containing columns{"region [:, 64:67]"};
  CHECK(diagnosis(output, wrong) == columns);
  CHECK(diagnosis(output, wrong, kQuantisedGate) == columns);
  CHECK(diagnosis(output, with_noise(wrong, 1e-4), {0, 1e-3}) == columns);
  CHECK(diagnosis(output, with_noise(wrong, 0.005), kQuantisedGate) == columns);
  // Under a limit on the norm, the first row's errors pass for noise.
  const Tensor first_row_right = with_each_changed(
      output, [](double value, int i) { return i % 67 < 64 || i < 67 ? value : 7 - value; });
  CHECK(diagnosis(output, first_row_right) == Containing{"region [1:50, 64:67]"});
  CHECK(diagnosis(output, with_noise(first_row_right, 0.005), kQuantisedGate) == columns);
  const auto zero_from = [&](int first) {
    return with_each_changed(gaussian_weights({100}),
                             [&](double value, int i) { return i < first ? value : 0; });
  };
  CHECK(diagnosis(gaussian_weights({100}), zero_from(75)) == Containing{"region [75:100]"});
  CHECK(diagnosis(gaussian_weights({100}), zero_from(74)) == "none");
}

TEST_CASE("one new NaN is non-finite, and one that went away is not", "[diff]") {
  const Tensor clean = gaussian_weights({20, 20});
  const Tensor broken = with_each_changed(clean, [](double value, int i) {
    return i == 123 ? std::numeric_limits<double>::quiet_NaN() : value;
  });
  CHECK(diagnosis(clean, broken) == Containing{"new NaNs"});
  CHECK(diagnosis(clean, with_noise(broken, 1e-3), kQuantisedGate) == Containing{"new NaNs"});
  CHECK(diagnosis(clean, with_noise(broken, 1e-3)) == "none");
  CHECK(diagnosis(broken, clean) == Containing{"region [6:7, 3:4]"});
}

TEST_CASE("a cause that fails on one element is not reported", "[diff]") {
  const Tensor weight = gaussian_weights({300, 300});
  const auto spoiled = [](const Tensor& tensor) {
    return with_each_changed(tensor,
                             [](double value, int i) { return value + (i == 81'234 ? 1e-3 : 0); });
  };
  CHECK(diagnosis(weight, spoiled(with_axes(weight, {1, 0}))) == "none");
  CHECK(diagnosis(weight, spoiled(reversed_along(weight, 0))) == "none");
  CHECK(diagnosis(weight, spoiled(weight.cast(DType::BFloat16))) == "none");
  CHECK(diagnosis(weight, spoiled(weight.reshaped({100, 900}))) == "none");
  CHECK(diagnosis(weight, spoiled(with_each_changed(
                              weight, [](double value, int) { return 2 * value + 1; }))) == "none");
}

TEST_CASE("noise that fails rtol only at a value near zero is no region", "[diff]") {
  const Tensor weight = with_each_changed(gaussian_weights({30, 30}), [](double value, int i) {
    return i == 100 ? 1e-7 : 2 + value / 4;
  });
  CHECK(diagnosis(weight, with_noise(weight, 1e-5), {1e-3, 0}) == "none");
}

TEST_CASE("unrelated tensors and small noise get no cause at all", "[diff]") {
  std::uint64_t seed = 0;
  for (const Shape& shape : {Shape{}, Shape{2}, Shape{3}, Shape{4, 4}, Shape{3000}, Shape{500, 3},
                             Shape{40, 40}, Shape{6, 6, 6}}) {
    for (int round = 0; round < 3; ++round) {
      INFO(list_text(shape) << ", seed " << seed);
      const Tensor tensor = gaussian_weights(shape, ++seed);
      const Tensor unrelated = gaussian_weights(shape, ++seed);
      for (const Tolerance& tolerance : {Tolerance{}, Tolerance{1e-3, 1e-3}, kQuantisedGate}) {
        CHECK(diagnosis(tensor, unrelated, tolerance) == "none");
      }
      const Tensor noisy = with_noise(tensor, 1e-3, ++seed);
      CHECK(diagnosis(tensor, noisy) == "none");
      if (element_count_of(shape) > 100) {
        CHECK(diagnosis(tensor, unrelated, {0, 0, 0.2}) == "none");
        // Tolerances that the noise only just fails.
        const Comparison noise = compare(tensor, noisy);
        CHECK(diagnosis(tensor, noisy, {0, 0.99 * noise.max_abs}) == "none");
        CHECK(diagnosis(tensor, noisy, {0, 0, 0.999 * noise.rel_rmse}) == "none");
        CHECK(diagnosis(tensor.cast(DType::BFloat16), noisy.cast(DType::BFloat16)) == "none");
      }
    }
  }
}

TEST_CASE("tiny values against zeros are zero everywhere, not rounded", "[diff]") {
  const Tensor tiny = gaussian_weights({64, 64}, 1, 1e-4);
  CHECK(diagnosis(tiny, with_each_changed(tiny, [](double, int) { return 0; })) ==
        Containing{"0 everywhere"});
}

TEST_CASE("unrelated norm weights in bfloat16 have no cause", "[diff]") {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const auto around = [](double centre, std::uint64_t own_seed) {
      return with_each_changed(
          gaussian_weights({768}, own_seed, 0.005),
          [&](double value, int) { return centre + value; }, DType::BFloat16);
    };
    CHECK(diagnosis(around(1, seed), around(1.2, seed + 100)) == "none");
  }
}

TEST_CASE("a mask's fill makes no cause, but may be one", "[diff]") {
  const auto masked = [](const Tensor& scores, double fill, double kept_share = 0) {
    return with_each_changed(scores, [&](double value, int i) {
      return i % 70 > 9 ? fill + kept_share * value : value;
    });
  };
  const Tensor scores = gaussian_weights({90, 70});
  const Tensor mask = masked(scores, -1e30);
  const double infinity = std::numeric_limits<double>::infinity();
  for (const Tolerance& tolerance : {Tolerance{}, Tolerance{0, 10}, Tolerance{0, 0, 0.04}}) {
    CHECK(diagnosis(mask, masked(gaussian_weights({90, 70}, 2), -3e30), tolerance) == "none");
    CHECK(diagnosis(mask, masked(scores, -1.1e30), tolerance) ==
          "EXPECTED but for the fill value, -1.1e+30 in place of -1e+30");
    CHECK(diagnosis(masked(scores, -infinity), mask, tolerance) == Containing{"fill value"});
    CHECK(diagnosis(masked(scores, -1e4, 1), mask, tolerance) == Containing{"fill value"});
  }
  CHECK(diagnosis(masked(scores, 0), masked(scores, -100)) == Containing{"-100 in place of 0"});
  CHECK(diagnosis(mask, with_each_changed(mask, [](double value, int) { return value / 8 + 3; })) ==
        "EXPECTED / 8 + 3");
}

TEST_CASE("values that a sample misses among fills still count", "[diff]") {
  const auto padded = [](std::uint64_t seed, double fill) {
    return with_each_changed(gaussian_weights({200, 256}, seed),
                             [&](double value, int i) { return i / 256 == 3 ? value : fill; });
  };
  CHECK(diagnosis(padded(1, -1e9), padded(2, -2e9), kQuantisedGate) == "none");
}

TEST_CASE("one outlier makes no cause", "[diff]") {
  const auto with_peak = [](std::uint64_t seed, int place, double peak) {
    return with_each_changed(gaussian_weights({40, 40}, seed),
                             [&](double value, int i) { return i == place ? peak : value; });
  };
  const Tolerance loose{0, 0, 0.1};
  CHECK(diagnosis(with_peak(1, 5, 8000), with_peak(2, 5, 2000), loose) == "none");
  CHECK(diagnosis(with_peak(1, 5, 8000), with_peak(2, 200, 8000), loose) == "none");
  CHECK(diagnosis(with_peak(1, 5, 8000), with_peak(1, 5, 2000), loose) == Containing{"region"});
}

TEST_CASE("a scale under float8's rounding is found to four digits, or for each row", "[diff]") {
  const Tensor weight = gaussian_weights({48, 80}, 6, 0.05).cast(DType::BFloat16);
  const Tensor codes = with_each_changed(
      weight, [](double value, int) { return 1717 * value; }, DType::Float8E4M3FN);
  const auto line = std::get<Affine>(diff(weight, codes).tensors.at(0).cause.value());
  CHECK(std::abs(line.scale - 1717) <= line.scale_error);
  CHECK(line.scale_error < 5);
  const Tensor by_row = with_each_changed(
      weight, [](double value, int i) { return (1000 + i / 80 % 6 * 100) * value; },
      DType::Float8E4M3FN);
  for (const Tolerance& tolerance : {Tolerance{}, Tolerance{0, 0, 0.1}}) {
    CHECK(diagnosis(weight, by_row, tolerance) ==
          "EXPECTED with a scale for each row, from 1000 to 1500");
  }
  CHECK(diagnosis(with_axes(by_row, {1, 0}), with_axes(weight, {1, 0})) ==
        Containing{"a scale for each column"});
}

TEST_CASE("an order is shown up to where it departs", "[diff]") {
  const Tensor rows = gaussian_weights({100, 9});
  const std::vector<double> values = doubles_of(rows);
  const Tensor swapped = with_each_changed(rows, [&](double value, int i) {
    return i / 9 == 40 ? values[i + 270] : i / 9 == 70 ? values[i - 270] : value;
  });
  CHECK(diagnosis(rows, swapped) == Containing{"reordered to [0..39, 70, 41..69, 40, 71..99]"});
}

TEST_CASE("1 added in bfloat16 is found in a float32 dump", "[diff]") {
  for (const double spread : {0.1, 0.02, 0.004}) {
    const Tensor weight = gaussian_weights({768}, 1, spread).cast(DType::BFloat16);
    const Tensor shifted = with_each_changed(
        weight, [](double value, int) { return value + 1; }, DType::BFloat16);
    CHECK(diagnosis(weight, shifted) == Containing{"EXPECTED + 1"});
    CHECK(diagnosis(weight.cast(DType::Float32), shifted.cast(DType::Float32)) ==
          Containing{"EXPECTED + 1"});
  }
}

}  // namespace tenspect::test
