#include "kernels/decode.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/byte_order.hpp"
#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"
#include "support/conditions.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect::test {
namespace {

/// data/dtypes/make.py stores the differences between the bit patterns.
std::vector<float> recorded_values_of_codes(const Tensor& steps) {
  std::vector<std::uint32_t> bits(steps.element_count());
  read_all(steps, reinterpret_cast<std::byte*>(bits.data()));
  std::partial_sum(bits.begin(), bits.end(), bits.begin());
  std::vector<float> values(bits.size());
  std::memcpy(values.data(), bits.data(), bits.size() * sizeof(float));
  return values;
}

/// How many codes decode as recorded before the first that does not. A NaN's payload is free.
template <class Value>
std::size_t codes_decoded_as_recorded(DType dtype, const std::vector<float>& recorded) {
  const std::size_t width = unpacked_width(dtype);
  std::vector<std::byte> unaligned(1 + recorded.size() * width);
  for (std::size_t code = 0; code < recorded.size(); ++code) {
    std::memcpy(&unaligned[1 + code * width], &code, width);
  }
  std::vector<Value> values(recorded.size());
  decode(dtype, &unaligned[1], std::span(values));
  const auto is_same = [](Value value, float expected) {
    return std::isnan(expected)
               ? std::isnan(value)
               : value == expected && std::signbit(value) == std::signbit(expected);
  };
  return std::mismatch(values.begin(), values.end(), recorded.begin(), is_same).first -
         values.begin();
}

template <class Stored>
void check_integer_decoding(DType dtype) {
  CAPTURE(name_of(dtype));
  Random random(3);
  std::vector<Stored> stored{std::numeric_limits<Stored>::min(),
                             std::numeric_limits<Stored>::max()};
  while (stored.size() < 131) {
    stored.push_back(static_cast<Stored>(random.bits()));
  }
  std::vector<std::int64_t> integers(stored.size());
  std::vector<double> doubles(stored.size());
  decode(dtype, std::as_bytes(std::span(stored)).data(), std::span(integers));
  decode(dtype, std::as_bytes(std::span(stored)).data(), std::span(doubles));
  CHECK(integers == std::vector<std::int64_t>(stored.begin(), stored.end()));
  CHECK(doubles == std::vector<double>(stored.begin(), stored.end()));
}

}  // namespace

TEST_CASE("every bit pattern of every small float decodes as in ml_dtypes", "[base][decode]") {
  const TensorFile answers = open(data_path("dtypes/decoded.npz"));
  REQUIRE(answers.tensors.size() == 13);
  for (const NamedTensors::Entry& entry : answers.tensors) {
    CAPTURE(entry.id);
    const std::vector<float> recorded = recorded_values_of_codes(entry.tensor);
    on_every_simd_target([&] {
      CHECK(codes_decoded_as_recorded<float>(parse_dtype(entry.id), recorded) == recorded.size());
      CHECK(codes_decoded_as_recorded<double>(parse_dtype(entry.id), recorded) == recorded.size());
    });
  }
}

TEST_CASE("decoding any length writes that many values and no more", "[base][decode]") {
  const std::vector<std::uint16_t> infinities(70, 0x7c00);
  on_every_simd_target([&] {
    for (std::size_t count = 0; count < infinities.size(); ++count) {
      std::vector<float> expected(count, std::numeric_limits<float>::infinity());
      expected.resize(infinities.size());
      std::vector<float> values(infinities.size());
      decode(DType::Float16, std::as_bytes(std::span(infinities)).data(),
             std::span(values).first(count));
      REQUIRE(values == expected);
    }
  });
}

TEST_CASE("integers of every width decode exactly", "[base][decode]") {
  on_every_simd_target([] {
    check_integer_decoding<std::int8_t>(DType::Int8);
    check_integer_decoding<std::int16_t>(DType::Int16);
    check_integer_decoding<std::int32_t>(DType::Int32);
    check_integer_decoding<std::int64_t>(DType::Int64);
    check_integer_decoding<std::uint8_t>(DType::UInt8);
    check_integer_decoding<std::uint16_t>(DType::UInt16);
    check_integer_decoding<std::uint32_t>(DType::UInt32);
    check_integer_decoding<std::uint64_t>(DType::UInt64);
  });
}

TEST_CASE("sub-byte elements start in the lowest bits", "[base][decode]") {
  const auto values = [](DType dtype, std::int64_t count, std::string_view bytes) {
    return doubles_of(Tensor::from_bytes(dtype, {count}, bytes_of(bytes)));
  };
  on_every_simd_target([&] {
    CHECK(values(DType::Int4, 3, "\x87\x0f") == std::vector<double>{7, -8, -1});
    CHECK(values(DType::UInt4, 3, "\x87\x0f") == std::vector<double>{7, 8, 15});
    CHECK(values(DType::Int2, 5, "\xe4\x01") == std::vector<double>{0, 1, -2, -1, 1});
    CHECK(values(DType::UInt2, 5, "\xe4\x01") == std::vector<double>{0, 1, 2, 3, 1});
    CHECK(values(DType::Float4E2M1FN, 2, "\xf1") == std::vector<double>{0.5, -6});
    CHECK(values(DType::Bool, 2, "\x01\xff") == std::vector<double>{1, 1});
  });
}

TEST_CASE("swapping bytes reverses each element", "[base][decode]") {
  on_every_simd_target([] {
    for (const std::size_t width : {1, 2, 4, 8}) {
      std::vector<std::uint8_t> bytes(width * 27);
      std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
      std::vector<std::uint8_t> expected = bytes;
      for (std::size_t at = 0; at < bytes.size(); at += width) {
        std::reverse(&expected[at], &expected[at] + width);
      }
      swap_bytes(std::as_writable_bytes(std::span(bytes)), width);
      CHECK(bytes == expected);
    }
  });
}

}  // namespace tenspect::test
