#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "io/source.hpp"

namespace tenspect {

class SpillFile;

/// Room for decoded values of a known size, written once and in order. The first few megabytes of
/// the whole process stay in memory. The rest share one unlinked temporary file, so that a dataset
/// of many shards takes one descriptor. Separate spills are safe on separate threads.
class Spill {
 public:
  explicit Spill(std::int64_t size_bytes);

  /// Throws `Error` if the bytes do not fit the room.
  void append(std::span<const std::byte> bytes);
  /// Throws `Error` unless the room is full.
  [[nodiscard]] ByteRange finish() &&;
  /// The same, for values that come and go: their disk space is freed with the source.
  [[nodiscard]] SourcePtr finish_passing() &&;

 private:
  ByteRange range_;
  std::int64_t written_bytes_ = 0;
  /// One of these is null; `range_` keeps the other alive.
  std::byte* memory_ = nullptr;
  const SpillFile* file_ = nullptr;
};

}  // namespace tenspect
