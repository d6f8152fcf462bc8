#include "formats/pytorch/torch_dtype.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

/// The storage classes that are not named as their dtypes are.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kTorchStorageNames{{
    {"float", "float32"},
    {"half", "float16"},
    {"double", "float64"},
    {"long", "int64"},
    {"int", "int32"},
    {"short", "int16"},
    {"char", "int8"},
    {"byte", "uint8"},
    {"untyped", "uint8"},
    {"_untyped", "uint8"},
    {"complexhalf", "complex32"},
    {"complexfloat", "complex64"},
    {"complexdouble", "complex128"},
}};

constexpr std::array<std::pair<std::string_view, std::int64_t>, 10> kTorchOpaqueWidths{{
    {"qint8", 1},
    {"quint8", 1},
    {"qint32", 4},
    {"quint4x2", 1},
    {"quint2x4", 1},
    {"bits8", 1},
    {"bits16", 2},
    {"bits1x8", 1},
    {"bits2x4", 1},
    {"bits4x2", 1},
}};

}  // namespace

TorchDType torch_dtype_named(std::string_view global) {
  constexpr std::string_view kClassSuffix = "Storage";
  if (global.ends_with(kClassSuffix)) {
    global.remove_suffix(kClassSuffix.size());
  }
  std::string name = lower_case(global.substr(global.rfind('.') + 1));
  for (const auto& [class_name, dtype_name] : kTorchStorageNames) {
    if (name == class_name) {
      name = dtype_name;
    }
  }
  for (const DTypeInfo& info : dtype_table()) {
    if (info.name == name && info.dtype != DType::Opaque && !is_packed(info.dtype)) {
      return {info.dtype, std::move(name), info.block_bytes};
    }
  }
  if (name == "float4_e2m1fn_x2") {
    return {DType::Float4E2M1FN, std::move(name), 1};
  }
  for (const auto& [opaque_name, width_bytes] : kTorchOpaqueWidths) {
    if (name == opaque_name) {
      return {DType::Opaque, std::move(name), width_bytes};
    }
  }
  return {DType::Opaque, std::move(name), 0};
}

}  // namespace tenspect
