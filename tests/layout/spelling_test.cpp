#include <limits>

#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "support/test.hpp"
#include "tenspect/error.hpp"

namespace tenspect::test {

TEST_CASE("every dtype reads back from its printed name", "[base][dtype]") {
  for (const DTypeInfo& info : dtype_table().subspan(1)) {
    CHECK(name_of(parse_dtype(info.name)) == info.name);
  }
}

TEST_CASE("dtypes are read in any usual spelling", "[base][dtype]") {
  const auto check = [](std::string_view name, std::initializer_list<const char*> spellings) {
    for (const char* spelling : spellings) {
      CAPTURE(spelling);
      CHECK(name_of(parse_dtype(spelling)) == name);
    }
  };
  check("float32",
        {"f32", "F32", "fp32", " FP32 ", "torch.float32", "torch.float", "np.float32", "<f4", ">f4",
         "dtype('float32')", "dtype('<f4')", "<class 'numpy.float32'>", "dtype=torch.float32"});
  check("float16", {"f16", "half", "torch.half", "<f2"});
  check("bfloat16", {"bf16", "BF16", "ml_dtypes.bfloat16"});
  check("float64", {"f64", "double", "<f8"});
  check("int8", {"i8", "I8", "|i1", "int8_t"});
  check("int64", {"i64", "<i8", "torch.long"});
  check("uint8", {"u8", "UINT8", "|u1"});
  check("bool", {"BOOL", "|b1", "np.bool_"});
  check("complex64", {"c64", "<c8"});
  check("float8_e4m3fn", {"F8_E4M3", "torch.float8_e4m3fn", "fp8_e4m3"});
  check("float8_e8m0fnu", {"F8_E8M0"});
  check("q4_k", {"Q4_K"});
}

TEST_CASE("an ambiguous or unknown dtype is refused", "[base][dtype]") {
  for (const char* spelling : {"f4", "f8", "i4", "u4", "F8", "float", "np.float"}) {
    CHECK(error_of([&] { (void)parse_dtype(spelling); }) == Containing{"is ambiguous: write"});
  }
  CHECK(error_of([] { (void)parse_dtype("flaot32"); }) == Containing{"nearest: float32"});
  for (const char* spelling : {"", "<", "'", "<f16", "opaque", "f33"}) {
    CHECK(error_of([&] { (void)parse_dtype(spelling); }) == Containing{"unknown dtype"});
  }
}

TEST_CASE("packed dtypes take whole blocks", "[base][dtype]") {
  CHECK(packed_bytes(DType::Int4, 5) == 3);
  CHECK(packed_bytes(DType::UInt2, 5) == 2);
  CHECK(packed_bytes(DType::Q4_K, 512) == 288);
  CHECK_THROWS_AS(packed_bytes(DType::Float64, 1LL << 61), Error);
}

TEST_CASE("shapes are read as people paste them", "[base][shape]") {
  for (const char* text : {"2,3", "2x3", "2X3", "2 x 3", "2\u00d73", "2 3", "(2, 3)", "[2, 3]",
                           "{2, 3}", " 2, 3, ", "torch.Size([2, 3])", "shape=(2, 3)"}) {
    CAPTURE(text);
    CHECK(parse_integers(text) == Shape{2, 3});
  }
  CHECK(parse_integers("(5,)") == Shape{5});
  CHECK(parse_integers("-1x4") == Shape{-1, 4});
  CHECK(parse_integers("0x10") == Shape{0, 10});
  CHECK(parse_integers("()").empty());
  CHECK(parse_integers("torch.Size([])").empty());
}

TEST_CASE("a malformed shape names its fault", "[base][shape]") {
  const auto refusal = [](const char* text) {
    return error_of([&] { (void)parse_integers(text); });
  };
  CHECK(refusal("(2, 3") == Containing{"brackets"});
  CHECK(refusal("2,,3") == Containing{"empty entry"});
  CHECK(refusal("2,3.5") == Containing{"'3.5'"});
  CHECK(refusal("8, 1,024") == Containing{"thousands separators"});
  CHECK(refusal("9223372036854775808") == Containing{"64-bit"});
}

TEST_CASE("one extent of -1 is inferred, and axes count from either end", "[base][shape]") {
  CHECK(resolve_shape({-1, 4}, 12) == Shape{3, 4});
  CHECK(resolve_shape({-1, 4}, 0) == Shape{0, 4});
  CHECK(error_of([] { (void)resolve_shape({-1, 5}, 12); }) == Containing{"multiple of 5"});
  CHECK(error_of([] { (void)resolve_shape({-1, -1}, 12); }) == Containing{"more than one -1"});
  CHECK(error_of([] { (void)resolve_shape({-1, 0}, 0); }) == Containing{"any extent"});
  CHECK(resolve_axis(-1, 3) == 2);
  CHECK(error_of([] { (void)resolve_axis(-4, 3); }) == Containing{"use -3 to 2"});
}

TEST_CASE("scalars print with the fewest digits and read back exactly", "[base][text]") {
  CHECK(scalar_text(DType::Float32, double{0.1F}) == "0.1");
  CHECK(scalar_text(DType::Float64, double{0.1F}) == "0.10000000149011612");
  CHECK(scalar_text(DType::Float16, 0.0999755859375) == "0.1");
  CHECK(scalar_text(DType::Float32, -0.0) == "-0.0");
  CHECK(scalar_text(DType::Complex64, Complex{1, -2}) == "1.0-2.0j");
  CHECK(std::get<std::uint64_t>(parse_scalar("18446744073709551615")) == ~std::uint64_t{0});
  CHECK(std::get<std::int64_t>(parse_scalar("-9007199254740993")) == -9007199254740993);
  CHECK(std::get<double>(parse_scalar("-Inf")) == -std::numeric_limits<double>::infinity());
  CHECK(error_of([] { (void)parse_scalar("0,5"); }) == Containing{"decimal point"});
}

}  // namespace tenspect::test
