#pragma once

#include <cstdint>
#include <memory>

#include "tenspect/device.hpp"

namespace tenspect {

/// Memory of CUDA device `ordinal`, to be read through the driver, which is loaded on first use.
/// Copies wait for the legacy default stream. `owner` keeps the memory alive.
[[nodiscard]] DeviceBuffer cuda_buffer(int ordinal, std::uintptr_t address, std::int64_t size_bytes,
                                       std::shared_ptr<const void> owner);

}  // namespace tenspect
