#pragma once

#include <array>
#include <string_view>

#include "tenspect/dtype.hpp"

namespace tenspect {

struct SafetensorsDType {
  std::string_view name;
  DType dtype;
};

inline constexpr auto kSafetensorsDTypes = std::to_array<SafetensorsDType>({
    {"F32", DType::Float32},
    {"BF16", DType::BFloat16},
    {"F16", DType::Float16},
    {"F64", DType::Float64},
    {"BOOL", DType::Bool},
    {"I8", DType::Int8},
    {"I16", DType::Int16},
    {"I32", DType::Int32},
    {"I64", DType::Int64},
    {"U8", DType::UInt8},
    {"U16", DType::UInt16},
    {"U32", DType::UInt32},
    {"U64", DType::UInt64},
    {"C64", DType::Complex64},
    {"F8_E4M3", DType::Float8E4M3FN},
    {"F8_E5M2", DType::Float8E5M2},
    {"F8_E4M3FNUZ", DType::Float8E4M3FNUZ},
    {"F8_E5M2FNUZ", DType::Float8E5M2FNUZ},
    {"F8_E8M0", DType::Float8E8M0FNU},
    {"F6_E2M3", DType::Float6E2M3FN},
    {"F6_E3M2", DType::Float6E3M2FN},
    {"F4", DType::Float4E2M1FN},
});

/// The one key of the header that is not a tensor.
inline constexpr std::string_view kSafetensorsMetadataKey = "__metadata__";

}  // namespace tenspect
