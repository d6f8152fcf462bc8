#pragma once

#include <cstdint>

#include "io/source.hpp"

namespace tenspect {

/// A raw deflate stream, as a zip file's directory describes it.
struct DeflatedBytes {
  ByteRange compressed;
  std::int64_t size_bytes = 0;
  std::uint32_t crc = 0;
};

/// A sequential source that inflates as it is read, and checks the CRC when a read reaches its
/// end. If reads go back too often, it inflates once more, into a spool.
/// Throws `Error` if the size is past the limit, or more than the stream could hold.
[[nodiscard]] SourcePtr inflating_source(DeflatedBytes bytes);

}  // namespace tenspect
