#pragma once

#include <cstdint>

#include "io/source.hpp"

namespace tenspect {

/// The CRC-32 of `bytes` after those that gave `earlier`.
[[nodiscard]] std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t earlier = 0);

/// Throws an `Error` that calls the zip file damaged, unless the two are equal.
void require_zip_crc(std::uint32_t found, std::uint32_t stated);

/// `range` as a source of its own, which checks its CRC-32 once every byte has been read, in any
/// order and on any threads. The read that completes it throws on a mismatch, and so do all later
/// ones. Throws `Error` if `range` is out of bounds.
[[nodiscard]] SourcePtr crc_checked_source(ByteRange range, std::uint32_t crc);

}  // namespace tenspect
