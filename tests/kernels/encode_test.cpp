#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/narrow_floats.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"
#include "support/conditions.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

constexpr double kCastInfinity = std::numeric_limits<double>::infinity();

/// Tells -0 from 0.
std::vector<std::uint64_t> value_bits_of(const Tensor& tensor) {
  std::vector<std::uint64_t> bits;
  for (const double value : doubles_of(tensor)) {
    bits.push_back(std::bit_cast<std::uint64_t>(value));
  }
  return bits;
}

/// The text of the result, or the error. The value is repeated to reach the vector code.
template <class Value>
std::string text_of_cast(DType from, Value value, DType to) {
  try {
    const Tensor source = Tensor::from_values(from, {70}, std::vector<Value>(70, value));
    return scalar_text(DType::Float64, source.cast(to).values().front());
  } catch (const Error& error) {
    return error.message();
  }
}

}  // namespace

TEST_CASE("casts from float32 agree with PyTorch and ml_dtypes at and beside ties",
          "[base][cast]") {
  const TensorFile answers = open(data_path("dtypes/casts.npz"));
  REQUIRE(answers.tensors.size() == 13);
  for (const NamedTensors::Entry& entry : answers.tensors) {
    CAPTURE(entry.id);
    const DType dtype = parse_dtype(entry.id);
    const Tensor source = entry.tensor.with_layout(entry.tensor.layout().selected(0, 0));
    const auto expected = value_bits_of(source.with_layout(entry.tensor.layout().selected(0, 1)));
    on_every_simd_target([&] {
      CHECK(value_bits_of(source.cast(dtype)) == expected);
      CHECK(value_bits_of(source.cast(DType::Float64).cast(dtype)) == expected);
    });
  }
}

TEST_CASE("narrowing many floats gives the codes of one at a time", "[base][cast]") {
  for (const DTypeInfo& info : dtype_table()) {
    if (!is_small_float(info.dtype)) {
      continue;
    }
    // Every exponent with both signs, at and beside each tie of up to four fraction bits.
    std::vector<float> values;
    std::vector<std::uint16_t> expected;
    std::int64_t underflowed = 0;
    for (std::uint32_t i = 0; i < 3 << 14; ++i) {
      const auto value = std::bit_cast<float>((i / 3 << 18) + i % 3 - 1);
      if (const std::optional<std::uint16_t> code = encode_small_float(info.dtype, value)) {
        values.push_back(value);
        expected.push_back(*code);
        underflowed += value != 0 && decode_small_float(info.dtype, *code) == 0 ? 1 : 0;
      }
    }
    on_every_simd_target([&] {
      CAPTURE(info.name);
      const std::size_t width = unpacked_width(info.dtype);
      std::vector<std::byte> out(values.size() * width);
      CHECK(narrow_floats(values, info.dtype, out.data()).value().underflowed == underflowed);
      std::vector<std::uint16_t> codes(values.size());
      for (std::size_t i = 0; i < codes.size(); ++i) {
        std::memcpy(&codes[i], &out[i * width], width);
      }
      CHECK((codes == expected));
    });
  }
}

TEST_CASE("a cast rounds once", "[base][cast]") {
  on_every_simd_target([] {
    // Each lies just above a tie, and a step through a wider float would land on the tie.
    CHECK(text_of_cast(DType::Float64, 2049 + 0x1p-30, DType::Float16) == "2050.0");
    CHECK(text_of_cast(DType::Float64, 257 + 0x1p-30, DType::BFloat16) == "258.0");
    CHECK(text_of_cast(DType::Int32, (257 << 20) + 1, DType::BFloat16) == "270532608.0");
    CHECK(text_of_cast(DType::Int64, (1LL << 60) + (1LL << 36) + 1, DType::Float32) ==
          scalar_text(DType::Float64, 0x1p60 + 0x1p37));
  });
}

TEST_CASE("a finite value never becomes non-finite", "[base][cast]") {
  on_every_simd_target([] {
    CHECK(text_of_cast(DType::Float32, 65519.0F, DType::Float16) == "65504.0");
    CHECK(text_of_cast(DType::Float32, 65520.0F, DType::Float16) == Containing{"value 65520"});
    CHECK(text_of_cast(DType::Float32, 3.4e38F, DType::BFloat16) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Float64, -1e39, DType::Float32) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Float32, 464.0F, DType::Float8E4M3FN) == "448.0");
    CHECK(text_of_cast(DType::Float32, 465.0F, DType::Float8E4M3FN) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Int32, 70000, DType::Float16) == Containing{"value 70000"});
  });
}

TEST_CASE("non-finite values stay what they are, where the dtype has them", "[base][cast]") {
  // With only the lowest payload bit set, which truncation would turn into an infinity.
  const std::uint32_t nan_bits = 0x7f800001;
  on_every_simd_target([&] {
    for (const DType to : {DType::Float16, DType::BFloat16, DType::Float8E5M2, DType::Float64}) {
      CHECK(text_of_cast(DType::Float32, nan_bits, to) == "nan");
      CHECK(text_of_cast(DType::Float32, -static_cast<float>(kCastInfinity), to) == "-inf");
    }
    CHECK(text_of_cast(DType::Float32, nan_bits, DType::Float8E4M3FNUZ) == "nan");
    CHECK(text_of_cast(DType::Float32, nan_bits, DType::Int32) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Float64, kCastInfinity, DType::Float8E4M3FN) ==
          Containing{"cannot hold"});
  });
}

TEST_CASE("an integer type takes every value in its range and no other", "[base][cast]") {
  on_every_simd_target([] {
    CHECK(text_of_cast(DType::Float32, 2.5F, DType::Int8) == "2");
    CHECK(text_of_cast(DType::Float32, -3.5F, DType::Int8) == "-4");
    CHECK(text_of_cast(DType::Float32, -0.25F, DType::UInt8) == "0");
    CHECK(text_of_cast(DType::Float32, 255.5F, DType::UInt8) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Float64, -0x1p63, DType::Int64) == "-9223372036854775808");
    CHECK(text_of_cast(DType::Float64, 0x1p63, DType::Int64) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::UInt64, (1ULL << 63) - 1, DType::Int64) == "9223372036854775807");
    CHECK(text_of_cast(DType::UInt64, 1ULL << 63, DType::Int64) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Int64, -1LL, DType::UInt64) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Int64, 1LL << 31, DType::Int32) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Int32, -8, DType::Int4) == "-8");
    CHECK(text_of_cast(DType::Int32, 8, DType::Int4) == Containing{"cannot hold"});
    CHECK(text_of_cast(DType::Int32, 1, DType::Bool) == "True");
    CHECK(text_of_cast(DType::Int32, 2, DType::Bool) == Containing{"cannot hold"});
  });
}

TEST_CASE("a cast never drops an imaginary part", "[base][cast]") {
  CHECK(text_of_cast(DType::Complex128, Complex{1, -2}, DType::Complex32) == "1.0-2.0j");
  CHECK(text_of_cast(DType::Complex128, Complex{1, 0}, DType::Float32) == "1.0");
  CHECK(text_of_cast(DType::Complex128, Complex{1, 2}, DType::Float32) == Containing{"1.0+2.0j"});
  CHECK(text_of_cast(DType::Int32, 3, DType::Complex64) == "3.0+0.0j");
}

}  // namespace tenspect::test
