#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace tenspect {

enum class CopyDirection : std::uint8_t { ToHost, ToDevice };

/// Memory that the host reaches only by copying, as with CUDA, OpenCL, ROCm or Metal.
struct DeviceBuffer {
  std::int64_t size_bytes = 0;
  /// Copies between `host` and as many bytes of the buffer from `offset_bytes` on, and returns when
  /// they have arrived. Calls come from any thread, but one at a time for a tensor and its views.
  /// What it throws reaches the library's caller; what it captures lives as long as the tensor.
  std::function<void(CopyDirection, std::int64_t offset_bytes, std::span<std::byte> host)> copy;
  /// A label for reports, such as "cuda:0".
  std::string device;
};

}  // namespace tenspect
