#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenspect {

/// Castagnoli's polynomial, as in iSCSI.
[[nodiscard]] std::uint32_t crc32c_of(std::span<const std::byte> bytes);
[[nodiscard]] std::uint32_t adler32_of(std::span<const std::byte> bytes);
/// Over big-endian 16-bit words, as HDF5 takes it.
[[nodiscard]] std::uint32_t fletcher32_of(std::span<const std::byte> bytes);

}  // namespace tenspect
