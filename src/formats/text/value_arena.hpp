#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "io/source.hpp"

namespace tenspect {

/// Memory that costs few page faults to fill, however large it is.
[[nodiscard]] std::shared_ptr<std::byte> uninitialised_bytes(std::int64_t size_bytes);

/// Room for one tensor's values: fill `data`, then hand on `bytes`.
struct ValueSlot {
  std::byte* data = nullptr;
  ByteRange bytes;
};

/// Holds the values that were parsed from text. Small tensors share a source, so that a million
/// of them cost little more than their values.
class ValueArena {
 public:
  /// Uninitialised. No two slots start at the same place, even empty ones.
  [[nodiscard]] ValueSlot allocate(std::int64_t size_bytes);

 private:
  /// What is left of the block that is being shared out.
  ValueSlot free_;
  std::int64_t block_bytes_ = 0;
};

}  // namespace tenspect
