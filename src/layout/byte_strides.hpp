#pragma once

#include <cstdint>

#include "tenspect/dtype.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// Throws `Error` if `dtype` packs several elements together, so that none has an address.
[[nodiscard]] std::int64_t element_bytes_of(DType dtype);
/// NumPy's strides as ours. Throws `Error` unless each is a whole number of elements.
[[nodiscard]] Strides strides_from_bytes(Strides byte_strides, DType dtype);
[[nodiscard]] Strides strides_in_bytes(Strides strides, DType dtype);

}  // namespace tenspect
