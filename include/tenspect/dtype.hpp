#pragma once

#include <cstdint>
#include <string_view>

namespace tenspect {

/// An element type. New ones are added at the end, so the values are stable.
// clang-format off
enum class DType : std::uint8_t {
  /// Listed but never decoded (strings, objects, dates); `Tensor::dtype_name` says which.
  Opaque,
  Bool,
  Int8, Int16, Int32, Int64,
  UInt8, UInt16, UInt32, UInt64,
  Float16, BFloat16, Float32, Float64,
  Complex32, Complex64, Complex128,
  Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float8E8M0FNU,
  Float8E4M3, Float8E3M4, Float8E4M3B11FNUZ,
  Float6E2M3FN, Float6E3M2FN, Float4E2M1FN,
  Int4, UInt4, Int2, UInt2,
  // GGUF blocks.
  Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1,
  Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K,
  IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S, IQ4_NL, IQ4_XS,
  TQ1_0, TQ2_0, MXFP4, NVFP4, Q1_0, Q2_0,
};
// clang-format on

enum class DTypeKind : std::uint8_t { Opaque, Bool, Signed, Unsigned, Float, Complex, Quantised };

/// The name as NumPy and ml_dtypes spell it: "float32", "float8_e4m3fn"; GGUF blocks as "q4_k".
[[nodiscard]] std::string_view name_of(DType dtype);

[[nodiscard]] DTypeKind kind_of(DType dtype);

/// Reads any usual spelling: "f32", "FP32", "torch.float32", "<f4".
/// Throws `Error` on an unknown or ambiguous one, such as "f8" or "float".
[[nodiscard]] DType parse_dtype(std::string_view text);

/// The bytes that `elements` take in a file, rounded up to whole blocks; 0 for `Opaque`.
/// Throws `Error` if that does not fit 63 bits.
[[nodiscard]] std::int64_t packed_bytes(DType dtype, std::int64_t elements);

}  // namespace tenspect
