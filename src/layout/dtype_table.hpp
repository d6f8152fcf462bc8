#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tenspect/dtype.hpp"

namespace tenspect {

/// A dtype has two forms. *Packed* is how a file holds it, in blocks. *Unpacked* is how kernels
/// see it, little-endian and a whole number of bytes for each element: the same as packed for
/// plain dtypes, one byte with the code in its low bits for sub-byte ones, and float32 for
/// quantised ones.
struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  std::int64_t block_elements;
  std::int64_t block_bytes;
};

[[nodiscard]] std::span<const DTypeInfo> dtype_table();
[[nodiscard]] const DTypeInfo& info_of(DType dtype);

/// The bytes of one unpacked element.
[[nodiscard]] std::size_t unpacked_width(DType dtype);
/// Whether the packed and the unpacked form differ.
[[nodiscard]] bool is_packed(DType dtype);
/// Signed or unsigned; bool is neither.
[[nodiscard]] bool is_integer(DType dtype);
/// Float or quantised.
[[nodiscard]] bool is_real_float(DType dtype);
/// The float type of each half of a complex dtype; any other dtype itself.
[[nodiscard]] DType part_dtype(DType dtype);

/// The narrowest C++ type that holds every value of a dtype exactly. Bool is `Int64`.
enum class ValueType : std::uint8_t { Float32, Float64, Int64, UInt64, Complex };
[[nodiscard]] ValueType value_type_of(DType dtype);

}  // namespace tenspect
