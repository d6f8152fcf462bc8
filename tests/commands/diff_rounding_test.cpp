#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "layout/dtype_table.hpp"
#include "support/files.hpp"
#include "support/named_tensors.hpp"
#include "support/process.hpp"
#include "support/quantise.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/storage/dequantised.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

std::vector<double> drawn_weights(std::uint64_t seed, double size = 0.02) {
  Random random(seed);
  std::vector<double> values(4096);
  std::generate(values.begin(), values.end(),
                [&] { return static_cast<float>(size * random.normal()); });
  return values;
}

Tensor square_as(DType dtype, const std::vector<double>& values) {
  return quantised(tensor_of(DType::Float32, {64, 64}, values), dtype);
}

DiffResult rounded_diff(const DiffOperand& expected, const DiffOperand& actual) {
  return diff(expected, actual, {.allow_rounding = true});
}

/// Blocks of random bytes, and values that a quantiser could have made them from.
class DrawnBlocks {
 public:
  static constexpr std::int64_t kRows = 32;
  static constexpr std::int64_t kColumns = 256;

  /// `scale_bytes` are the places in a block of each scale's top byte.
  DrawnBlocks(DType dtype, const std::vector<std::size_t>& scale_bytes)
      : blocks_(blocks_of(dtype, scale_bytes)), original_(doubles_of(blocks_)) {
    Random random(1);
    const bool is_lattice = name_of(dtype).starts_with("iq");
    for (auto run = original_.begin(); run != original_.end(); run += 16) {
      const std::set<double> levels(run, run + 16);
      double step = levels.size() > 1 ? 1e9 : 0;
      for (auto level = levels.begin(); std::next(level) != levels.end(); ++level) {
        step = std::min(step, *std::next(level) - *level);
      }
      const double rms = std::sqrt(std::inner_product(run, run + 16, run, 0.0) / 16);
      // A lattice leaves noise about a line, as a fit by least squares does.
      std::for_each(run, run + 16, [&](double& value) {
        value = is_lattice ? 0.9 * value + 0.3 * rms * random.normal()
                           : value + 0.99 * step * (random.uniform() - 0.5);
      });
    }
  }

  [[nodiscard]] const Tensor& blocks() const { return blocks_; }

  /// Each value times `factor(row, column)`.
  template <class Factor>
  [[nodiscard]] Tensor original(const Factor& factor) const {
    std::vector<double> values = original_;
    for (std::int64_t i = 0; i < kRows * kColumns; ++i) {
      values[i] *= factor(i / kColumns, i % kColumns);
    }
    return tensor_of(DType::Float32, {kRows, kColumns}, values);
  }
  [[nodiscard]] Tensor original_over(double gain) const {
    return original([&](std::int64_t, std::int64_t) { return 1 / gain; });
  }

 private:
  static Tensor blocks_of(DType dtype, const std::vector<std::size_t>& scale_bytes) {
    const std::size_t block_bytes = info_of(dtype).block_bytes;
    std::vector<std::uint8_t> bytes(packed_bytes(dtype, kRows * kColumns));
    std::mt19937 random(1);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const std::uint8_t scale = dtype == DType::MXFP4 ? 120 : 0x20;
      bytes[i] = std::ranges::count(scale_bytes, i % block_bytes) > 0
                     ? scale
                     : static_cast<std::uint8_t>(random());
    }
    return Tensor::from_values(dtype, {kRows, kColumns}, bytes);
  }

  Tensor blocks_;
  std::vector<double> original_;
};

}  // namespace

TEST_CASE("rounding explains a cast or a quantisation, and no more", "[diff]") {
  const auto [dtype, noise] = GENERATE(table<DType, double>({{DType::Float16, 1e-5},
                                                             {DType::BFloat16, 1e-4},
                                                             {DType::Float8E5M2, 1e-3},
                                                             {DType::Q8_0, 1e-4},
                                                             {DType::Q4_0, 2e-3}}));
  INFO(name_of(dtype));
  const std::vector<double> values = drawn_weights(1);
  const Tensor original = square_as(DType::Float32, values);
  CHECK(rounded_diff(original, square_as(dtype, values)));
  CHECK(rounded_diff(square_as(dtype, values), original));

  std::vector<double> changed = drawn_weights(2, noise);
  std::transform(values.begin(), values.end(), changed.begin(), changed.begin(), std::plus());
  CHECK_FALSE(rounded_diff(original, square_as(dtype, changed)));

  changed = values;
  changed[700] += 0.02;
  const DiffResult one_wrong = rounded_diff(original, square_as(dtype, changed));
  CHECK(one_wrong.tensors.at(0).comparison.value().mismatches == 1);
  CHECK(one_wrong.tensors.at(0).first_mismatches.at(0).index == Index{10, 60});
  CHECK_FALSE(one_wrong.advice);

  const Tensor transposed = original.with_layout(original.layout().transposed(0, 1));
  CHECK(kind_of(rounded_diff(transposed, square_as(dtype, values)).tensors.at(0).cause.value()) ==
        "axes_permuted");
}

TEST_CASE("a gain that hides in a quantiser's noise is neither rounding nor a match", "[diff]") {
  const double gain = GENERATE(1.0, 1.05, 0.95);
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    INFO("gain " << gain << ", seed " << seed);
    std::vector<double> values = drawn_weights(seed);
    values.resize(2048);
    const Tensor original = tensor_of(DType::Float32, {32, 64}, values);
    std::ranges::for_each(values, [&](double& value) { value *= gain; });
    const Tensor port = quantised(tensor_of(DType::Float32, {32, 64}, values), DType::Q4_0);
    const DiffResult result = rounded_diff(original, port);
    CHECK(result.passes() == (gain == 1));
    CHECK(std::get<Affine>(result.tensors.at(0).cause.value_or(Affine{})).scale ==
          Approx(gain).margin(0.015));
    CHECK(rounded_diff(port, original).passes() == (gain == 1));
    // A lone tensor makes its own rule, which must then state the gain.
    const DiffResult matched =
        diff(tensors_named({{"w", original}}), tensors_named({{"p", port}}), {.match = true});
    CHECK(matched);
    CHECK(matched.rules.value().rules.at(0).ops.empty() == (gain == 1));
  }
}

TEST_CASE("a small gain shows in the levels of a coarse type, and a rule states it", "[diff]") {
  const DrawnBlocks drawn =
      GENERATE(DrawnBlocks(DType::Q2_K, {81, 83}), DrawnBlocks(DType::Q3_K, {109}),
               DrawnBlocks(DType::MXFP4, {0}));
  INFO(drawn.blocks().dtype_name());
  CHECK(rounded_diff(drawn.original_over(1), drawn.blocks()));
  for (const double gain : {1.05, 0.95}) {
    const DiffResult result = rounded_diff(drawn.original_over(gain), drawn.blocks());
    CHECK_FALSE(result);
    CHECK(std::get<Affine>(result.tensors.at(0).cause.value_or(Affine{})).scale == gain);
  }
  CHECK_FALSE(rounded_diff(drawn.blocks(), drawn.original_over(1.05)));
  const DiffResult matched = diff(tensors_named({{"w", drawn.original_over(0.125)}}),
                                  tensors_named({{"p", drawn.blocks()}}), {.match = true});
  CHECK(matched);
  CHECK(matched.rules.value().rules.at(0).ops == "x / 8");
}

TEST_CASE("a lattice's noise does not explain a gain of 30%", "[diff]") {
  const DrawnBlocks drawn(DType::IQ1_S, {1});
  CHECK_FALSE(rounded_diff(drawn.original_over(1.3), drawn.blocks()));
  CHECK_FALSE(rounded_diff(drawn.original_over(0.7), drawn.blocks()));
}

TEST_CASE("values that lie close together do not excuse a gain", "[diff]") {
  std::vector<double> values = drawn_weights(1, 0.01);
  std::ranges::for_each(values, [](double& value) { value += 1; });
  const Tensor original = square_as(DType::Float32, values);
  CHECK(rounded_diff(original, square_as(DType::Q4_0, values)));
  std::ranges::for_each(values, [](double& value) { value *= 1.05; });
  CHECK_FALSE(rounded_diff(original, square_as(DType::Q4_0, values)));
}

TEST_CASE("a wrong row or strip does not drown in a searching quantiser's errors", "[diff]") {
  const DrawnBlocks drawn =
      GENERATE(DrawnBlocks(DType::IQ1_S, {1}), DrawnBlocks(DType::IQ2_XXS, {1}),
               DrawnBlocks(DType::Q2_K, {81, 83}), DrawnBlocks(DType::Q3_K, {109}));
  const Tensor& blocks = drawn.blocks();
  INFO(blocks.dtype_name());
  const auto first_wrong = [](const Tensor& expected, const Tensor& actual) {
    return rounded_diff(expected, actual).tensors.at(0).first_mismatches.at(0).index;
  };
  CHECK(rounded_diff(drawn.original_over(1), blocks));

  const Tensor wrong_row =
      drawn.original([](std::int64_t row, std::int64_t) { return row == 5 ? 1.0 / 3 : 1; });
  CHECK(first_wrong(wrong_row, blocks)[0] == 5);
  // As `--dequantize` and `--match` give it.
  CHECK_FALSE(rounded_diff(wrong_row, dequantised_blocks(blocks)));
  const auto turned = [](const Tensor& tensor) {
    return tensor.with_layout(tensor.layout().transposed(0, 1));
  };
  CHECK(first_wrong(turned(blocks), turned(wrong_row))[1] == 5);

  const Tensor wrong_strip = drawn.original([](std::int64_t row, std::int64_t column) {
    return column / 8 == 3 && (row + column) % 4 != 0 ? -1 : 1;
  });
  CHECK_FALSE(rounded_diff(wrong_strip, blocks));
}

TEST_CASE("rounding explains no precision that a dtype does not show, and no lost tensor",
          "[diff]") {
  const Tensor original = square_as(DType::Float32, drawn_weights(1));
  CHECK_FALSE(rounded_diff(original, original.cast(DType::BFloat16).cast(DType::Float32)));
  const Tensor tiny = square_as(DType::Float32, drawn_weights(1, 1e-10));
  CHECK_FALSE(rounded_diff(tiny, tiny.cast(DType::Float16)));
  CHECK_FALSE(rounded_diff(tensor_of(DType::Int64, {2}, {7, 50'000}),
                           tensor_of(DType::Int32, {2}, {7, 50'001})));
}

TEST_CASE("rounding explains printed digits", "[diff]") {
  TemporaryFolder folder;
  std::vector<double> values = drawn_weights(1, 3);
  values.resize(50);
  const Tensor original = tensor_of(DType::Float32, {50}, values);
  for (const char* format : {"{:.4f}\n", "{:.4g}\n", "{:.3e}\n"}) {
    INFO(format);
    const auto printed = [&](double factor) {
      std::string text;
      for (const double value : values) {
        text += fmt::format(fmt::runtime(format), value * factor);
      }
      return folder.write("printed.txt", text);
    };
    CHECK(rounded_diff(original, printed(1)));
    CHECK_FALSE(rounded_diff(original, printed(1.001)));
  }
  CHECK_FALSE(rounded_diff(tensor_of(DType::Float32, {2}, {0.504, 0.25}),
                           folder.write("typed.txt", "0.500000\n0.250000\n")));
}

TEST_CASE("rounding is advised where no tolerance is safe", "[diff]") {
  std::vector<double> values = drawn_weights(1);
  std::for_each(values.begin(), values.begin() + 2048, [](double& value) { value *= 1000; });
  TemporaryFolder folder;
  folder.save("e.safetensors", {{"w", square_as(DType::Float32, values)}});
  folder.save("a.safetensors", {{"w", square_as(DType::Float8E4M3FN, values)}});
  const std::string command = "tenspect diff e.safetensors a.safetensors";
  CHECK(run_shell(command, folder.root()).out == Containing{"would pass with --allow-rounding"});
  CHECK(run_shell(command + " --allow-rounding", folder.root()).exit_code == 0);
}

}  // namespace tenspect::test
