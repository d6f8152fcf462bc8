#include <fmt/format.h>
#include <random>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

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

TEST_CASE("a wrong row does not drown in the rounding of a low-bit type", "[diff]") {
  const DType dtype = GENERATE(DType::IQ1_S, DType::IQ2_XXS, DType::IQ3_XXS);
  INFO(name_of(dtype));
  // Any bytes are a block, once its first two are a sound scale.
  const auto block_bytes = static_cast<std::size_t>(packed_bytes(dtype, 256));
  std::vector<std::uint8_t> bytes(64 * block_bytes);
  std::mt19937 random(1);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = i % block_bytes == 1 ? 0x20 : static_cast<std::uint8_t>(random());
  }
  const Tensor blocks = Tensor::from_values(dtype, {64, 256}, bytes);
  std::vector<double> values = doubles_of(blocks);
  std::for_each(values.begin(), values.end(), [](double& value) { value *= 1.0005; });
  CHECK(rounded_diff(tensor_of(DType::Float32, {64, 256}, values), blocks));

  std::copy_n(values.begin(), 256, values.begin() + 5 * 256);
  const Tensor wrong = tensor_of(DType::Float32, {64, 256}, values);
  CHECK(rounded_diff(wrong, blocks).tensors.at(0).first_mismatches.at(0).index[0] == 5);
  // As `--dequantize` and `--match` give it.
  CHECK_FALSE(rounded_diff(wrong, dequantised_blocks(blocks)));
  const auto turned = [](const Tensor& tensor) {
    return tensor.with_layout(tensor.layout().transposed(0, 1));
  };
  CHECK(rounded_diff(turned(blocks), turned(wrong)).tensors.at(0).first_mismatches.at(0).index[1] ==
        5);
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
