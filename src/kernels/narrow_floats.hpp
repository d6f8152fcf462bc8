#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "tenspect/cast_losses.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// `encode_small_float` for many values at vector speed, to unpacked elements. Empty if `dtype`
/// cannot hold one of them.
[[nodiscard]] std::optional<CastLosses> narrow_floats(std::span<const float> values, DType dtype,
                                                      std::byte* out);

}  // namespace tenspect
