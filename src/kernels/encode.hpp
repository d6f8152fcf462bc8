#pragma once

#include <cstddef>

#include "tenspect/cast_losses.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

// To unpacked elements. Values are rounded once, to nearest even. Each function throws an `Error`
// that gives the value if a finite one would become non-finite, if an integer type cannot hold
// it, or if an imaginary part would be lost. The target is neither quantised nor opaque.

void encode_scalar(DType dtype, const Scalar& value, std::byte* element);

CastLosses cast_elements(DType from, const std::byte* elements, DType to, std::byte* out,
                         std::size_t count);

}  // namespace tenspect
