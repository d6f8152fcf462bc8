#include "kernels/dequantise.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/byte_order.hpp"
#include "formats/opened_files.hpp"
#include "kernels/simd_target.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Tells -0 from +0, but no NaN from another.
std::vector<std::uint64_t> dequantised_bits(const std::vector<double>& values) {
  std::vector<std::uint64_t> bits;
  bits.reserve(values.size());
  for (const double value : values) {
    bits.push_back(std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
  }
  return bits;
}

void dequantise_on_each_target(const std::function<void()>& work) {
  for (const SimdTarget target : runnable_simd_targets()) {
    INFO(name_of(target));
    set_simd_target(target);
    work();
  }
}

}  // namespace

TEST_CASE("blocks decode bit for bit as in the gguf package, on every SIMD target", "[gguf]") {
  const TensorFile answers = open(data_path("gguf/blocks.gguf"));
  const std::string path = GENERATE("gguf/blocks.gguf", "gguf/blocks_big_endian.gguf");
  const TensorFile file = open(data_path(path));
  int decoded_types = 0;
  for (const DTypeInfo& type : dtype_table()) {
    if (can_dequantise(type.dtype)) {
      ++decoded_types;
      const std::string name(type.name);
      INFO(path << " " << name);
      const auto expected = dequantised_bits(doubles_of(named(answers.tensors, name + ".values")));
      dequantise_on_each_target(
          [&] { CHECK((dequantised_bits(doubles_of(named(file.tensors, name))) == expected)); });
    }
  }
  CHECK(decoded_types == 23);
}

TEST_CASE("every point of every grid decodes as in the gguf package", "[gguf]") {
  // 768 blocks draw each of 2,048 points 12 times on average.
  constexpr std::size_t kBlocks = 768;
  constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;
  const TensorFile answers = open(data_path("gguf/blocks.gguf"));
  for (const DTypeInfo& type : dtype_table()) {
    if (!can_dequantise(type.dtype)) {
      continue;
    }
    std::vector<std::byte> blocks(kBlocks * type.block_bytes);
    for (std::uint64_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = static_cast<std::byte>((i * kMixer ^ i * kMixer >> 32U) * kMixer >> 56U);
    }
    std::vector<float> values(kBlocks * type.block_elements);
    dequantise(type.dtype, blocks.data(), kBlocks, values.data());
    std::uint64_t checksum = 0;
    for (std::uint64_t i = 0; i < values.size(); ++i) {
      checksum += (i + 1) * (std::isnan(values[i]) ? 1 : std::bit_cast<std::uint32_t>(values[i]));
    }
    CHECK(metadata_as_json(answers) ==
          Containing{fmt::format("\"{}\":{}", type.name, checksum >> 1U)});
  }
}

TEST_CASE("every float16 scale is widened exactly, on every SIMD target", "[gguf]") {
  constexpr std::size_t kScales = 65536;
  constexpr std::size_t kBlockBytes = 34;
  std::vector<std::byte> blocks(kScales * kBlockBytes, std::byte{1});
  std::vector<double> expected;
  for (std::size_t i = 0; i < kScales; ++i) {
    store(&blocks[i * kBlockBytes], static_cast<std::uint16_t>(i));
    expected.push_back(decode_small_float(DType::Float16, static_cast<std::uint16_t>(i)));
  }
  std::vector<float> values(kScales * 32);
  dequantise_on_each_target([&] {
    dequantise(DType::Q8_0, blocks.data(), kScales, values.data());
    std::vector<double> scales;
    for (std::size_t i = 0; i < kScales; ++i) {
      scales.push_back(values[i * 32]);
    }
    CHECK((dequantised_bits(scales) == dequantised_bits(expected)));
  });
}

TEST_CASE("a view may start and end inside a block", "[gguf]") {
  const TensorFile file = open(data_path("gguf/blocks.gguf"));
  const Layout view({2, 7}, {-301, 43}, 333);
  for (const std::string name : {"q4_k", "q6_k", "q8_0"}) {
    CHECK(dequantised_bits(doubles_of(named(file.tensors, name).with_layout(view))) ==
          dequantised_bits(doubles_of(named(file.tensors, name + ".values").with_layout(view))));
  }
}

}  // namespace tenspect::test
