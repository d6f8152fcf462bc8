#pragma once

#include <cstdint>
#include <string_view>

namespace tenspect {

/// A device's memory or the host's, with TensorRT's values. Ordered and hashable.
/// See `Tensor::location` and `Tensor::residence`.
enum class TensorLocation : std::int32_t { Device = 0, Host = 1 };

/// "device" or "host".
[[nodiscard]] std::string_view name_of(TensorLocation location);

/// Reads "host" or "device" in any letter case. Throws `Error` on anything else.
[[nodiscard]] TensorLocation parse_location(std::string_view text);

}  // namespace tenspect
