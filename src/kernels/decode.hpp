#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tenspect/dtype.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

// From unpacked elements (see layout/dtype_table.hpp), of any alignment, to `out.size()` numbers.
// Each is exact for the dtypes whose `value_type_of` it serves.

/// For `ValueType::Float32`, and for integers of up to 16 bits and bool.
void decode(DType dtype, const std::byte* elements, std::span<float> out);
/// For every dtype: 64-bit integers round, and a complex number gives its magnitude.
void decode(DType dtype, const std::byte* elements, std::span<double> out);
/// For `ValueType::Int64`. A uint64 keeps its bits.
void decode(DType dtype, const std::byte* elements, std::span<std::int64_t> out);
/// For every dtype: a real one has no imaginary part.
void decode(DType dtype, const std::byte* elements, std::span<Complex> out);

[[nodiscard]] Scalar decode_scalar(DType dtype, const std::byte* element);

}  // namespace tenspect
