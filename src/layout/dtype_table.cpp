#include "layout/dtype_table.hpp"

#include <array>

#include "base/checked.hpp"

namespace tenspect {
namespace {

constexpr auto kDTypeTable = std::to_array<DTypeInfo>({
    {DType::Opaque, "opaque", DTypeKind::Opaque, 1, 0},
    {DType::Bool, "bool", DTypeKind::Bool, 1, 1},
    {DType::Int8, "int8", DTypeKind::Signed, 1, 1},
    {DType::Int16, "int16", DTypeKind::Signed, 1, 2},
    {DType::Int32, "int32", DTypeKind::Signed, 1, 4},
    {DType::Int64, "int64", DTypeKind::Signed, 1, 8},
    {DType::UInt8, "uint8", DTypeKind::Unsigned, 1, 1},
    {DType::UInt16, "uint16", DTypeKind::Unsigned, 1, 2},
    {DType::UInt32, "uint32", DTypeKind::Unsigned, 1, 4},
    {DType::UInt64, "uint64", DTypeKind::Unsigned, 1, 8},
    {DType::Float16, "float16", DTypeKind::Float, 1, 2},
    {DType::BFloat16, "bfloat16", DTypeKind::Float, 1, 2},
    {DType::Float32, "float32", DTypeKind::Float, 1, 4},
    {DType::Float64, "float64", DTypeKind::Float, 1, 8},
    {DType::Complex32, "complex32", DTypeKind::Complex, 1, 4},
    {DType::Complex64, "complex64", DTypeKind::Complex, 1, 8},
    {DType::Complex128, "complex128", DTypeKind::Complex, 1, 16},
    {DType::Float8E4M3FN, "float8_e4m3fn", DTypeKind::Float, 1, 1},
    {DType::Float8E4M3FNUZ, "float8_e4m3fnuz", DTypeKind::Float, 1, 1},
    {DType::Float8E5M2, "float8_e5m2", DTypeKind::Float, 1, 1},
    {DType::Float8E5M2FNUZ, "float8_e5m2fnuz", DTypeKind::Float, 1, 1},
    {DType::Float8E8M0FNU, "float8_e8m0fnu", DTypeKind::Float, 1, 1},
    {DType::Float8E4M3, "float8_e4m3", DTypeKind::Float, 1, 1},
    {DType::Float8E3M4, "float8_e3m4", DTypeKind::Float, 1, 1},
    {DType::Float8E4M3B11FNUZ, "float8_e4m3b11fnuz", DTypeKind::Float, 1, 1},
    {DType::Float6E2M3FN, "float6_e2m3fn", DTypeKind::Float, 4, 3},
    {DType::Float6E3M2FN, "float6_e3m2fn", DTypeKind::Float, 4, 3},
    {DType::Float4E2M1FN, "float4_e2m1fn", DTypeKind::Float, 2, 1},
    {DType::Int4, "int4", DTypeKind::Signed, 2, 1},
    {DType::UInt4, "uint4", DTypeKind::Unsigned, 2, 1},
    {DType::Int2, "int2", DTypeKind::Signed, 4, 1},
    {DType::UInt2, "uint2", DTypeKind::Unsigned, 4, 1},
    {DType::Q4_0, "q4_0", DTypeKind::Quantised, 32, 18},
    {DType::Q4_1, "q4_1", DTypeKind::Quantised, 32, 20},
    {DType::Q5_0, "q5_0", DTypeKind::Quantised, 32, 22},
    {DType::Q5_1, "q5_1", DTypeKind::Quantised, 32, 24},
    {DType::Q8_0, "q8_0", DTypeKind::Quantised, 32, 34},
    {DType::Q8_1, "q8_1", DTypeKind::Quantised, 32, 36},
    {DType::Q2_K, "q2_k", DTypeKind::Quantised, 256, 84},
    {DType::Q3_K, "q3_k", DTypeKind::Quantised, 256, 110},
    {DType::Q4_K, "q4_k", DTypeKind::Quantised, 256, 144},
    {DType::Q5_K, "q5_k", DTypeKind::Quantised, 256, 176},
    {DType::Q6_K, "q6_k", DTypeKind::Quantised, 256, 210},
    {DType::Q8_K, "q8_k", DTypeKind::Quantised, 256, 292},
    {DType::IQ1_S, "iq1_s", DTypeKind::Quantised, 256, 50},
    {DType::IQ1_M, "iq1_m", DTypeKind::Quantised, 256, 56},
    {DType::IQ2_XXS, "iq2_xxs", DTypeKind::Quantised, 256, 66},
    {DType::IQ2_XS, "iq2_xs", DTypeKind::Quantised, 256, 74},
    {DType::IQ2_S, "iq2_s", DTypeKind::Quantised, 256, 82},
    {DType::IQ3_XXS, "iq3_xxs", DTypeKind::Quantised, 256, 98},
    {DType::IQ3_S, "iq3_s", DTypeKind::Quantised, 256, 110},
    {DType::IQ4_NL, "iq4_nl", DTypeKind::Quantised, 32, 18},
    {DType::IQ4_XS, "iq4_xs", DTypeKind::Quantised, 256, 136},
    {DType::TQ1_0, "tq1_0", DTypeKind::Quantised, 256, 54},
    {DType::TQ2_0, "tq2_0", DTypeKind::Quantised, 256, 66},
    {DType::MXFP4, "mxfp4", DTypeKind::Quantised, 32, 17},
    {DType::NVFP4, "nvfp4", DTypeKind::Quantised, 64, 36},
    {DType::Q1_0, "q1_0", DTypeKind::Quantised, 128, 18},
    {DType::Q2_0, "q2_0", DTypeKind::Quantised, 64, 18},
});

constexpr bool rows_follow_the_enum() {
  for (std::size_t row = 0; row < kDTypeTable.size(); ++row) {
    if (static_cast<std::size_t>(kDTypeTable[row].dtype) != row) {
      return false;
    }
  }
  return true;
}
static_assert(rows_follow_the_enum());

}  // namespace

std::span<const DTypeInfo> dtype_table() { return kDTypeTable; }

const DTypeInfo& info_of(DType dtype) { return kDTypeTable.at(static_cast<std::size_t>(dtype)); }

std::string_view name_of(DType dtype) { return info_of(dtype).name; }

DTypeKind kind_of(DType dtype) { return info_of(dtype).kind; }

std::int64_t packed_bytes(DType dtype, std::int64_t elements) {
  const DTypeInfo& info = info_of(dtype);
  return checked_multiply(divide_rounding_up(elements, info.block_elements), info.block_bytes);
}

std::size_t unpacked_width(DType dtype) {
  const DTypeInfo& info = info_of(dtype);
  if (info.kind == DTypeKind::Quantised) {
    return sizeof(float);
  }
  return is_packed(dtype) || dtype == DType::Opaque ? 1
                                                    : static_cast<std::size_t>(info.block_bytes);
}

bool is_packed(DType dtype) { return info_of(dtype).block_elements > 1; }

bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::Signed || kind_of(dtype) == DTypeKind::Unsigned;
}

bool is_real_float(DType dtype) {
  return kind_of(dtype) == DTypeKind::Float || kind_of(dtype) == DTypeKind::Quantised;
}

DType part_dtype(DType dtype) {
  switch (dtype) {
    case DType::Complex32:
      return DType::Float16;
    case DType::Complex64:
      return DType::Float32;
    case DType::Complex128:
      return DType::Float64;
    default:
      return dtype;
  }
}

ValueType value_type_of(DType dtype) {
  if (kind_of(dtype) == DTypeKind::Complex) {
    return ValueType::Complex;
  }
  if (is_real_float(dtype)) {
    return dtype == DType::Float64 ? ValueType::Float64 : ValueType::Float32;
  }
  return dtype == DType::UInt64 ? ValueType::UInt64 : ValueType::Int64;
}

}  // namespace tenspect
