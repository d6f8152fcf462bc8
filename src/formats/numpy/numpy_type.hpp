#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_order.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// What one of NumPy's type strings stands for.
struct NumpyType {
  DType dtype = DType::Opaque;
  std::int64_t width_bytes = 0;
  ByteOrder byte_order = ByteOrder::Little;
  /// These two are set for an `Opaque` dtype.
  std::string name;
  std::string_view unreadable_reason;
  /// Set where the dtype is a guess.
  std::string_view note;

  /// An array that holds Python objects is saved as a pickle, not element by element.
  [[nodiscard]] bool is_object() const { return name == "object"; }
};

/// Reads "<f4", "|S5", "<M8[ns]", a letter code such as "d", or a name such as "float32".
/// "V2" gives bfloat16. Throws an `Error` of kind `Unsupported` on anything else.
[[nodiscard]] NumpyType parse_numpy_type(std::string_view text);

/// Raw bytes, even where there are two.
[[nodiscard]] NumpyType numpy_void_type(std::int64_t width_bytes);

/// "<f4"; empty for a dtype that NumPy would not load as the same type.
[[nodiscard]] std::string numpy_type_text(DType dtype);

/// A float type of ml_dtypes, by its name. Not those below 8 bits, which take a byte each there.
[[nodiscard]] std::optional<DType> ml_dtypes_float(std::string_view name);

}  // namespace tenspect
