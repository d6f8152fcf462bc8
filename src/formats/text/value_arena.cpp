#include "formats/text/value_arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "base/checked.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kHugePageBytes = 2 * kMiB;
constexpr std::int64_t kSlotAlignmentBytes = 8;
constexpr std::int64_t kLargestSharedSlotBytes = 256 * kKiB;

ValueSlot slot_with_own_source(std::int64_t size_bytes) {
  const std::shared_ptr<std::byte> memory = uninitialised_bytes(size_bytes);
  const std::span<const std::byte> bytes(memory.get(), size_bytes);
  return {memory.get(), whole(memory_source(bytes, memory))};
}

}  // namespace

std::shared_ptr<std::byte> uninitialised_bytes(std::int64_t size_bytes) {
  const bool is_huge = size_bytes >= 2 * kHugePageBytes;
  const auto alignment = static_cast<std::align_val_t>(is_huge ? kHugePageBytes : 16);
  void* memory = ::operator new(static_cast<std::size_t>(size_bytes), alignment);
#ifdef MADV_HUGEPAGE
  if (is_huge) {
    // Faulting in small pages takes as long as parsing. It is only advice, so it may fail.
    madvise(memory, size_bytes, MADV_HUGEPAGE);
  }
#endif
  return {static_cast<std::byte*>(memory),
          [alignment](std::byte* bytes) { ::operator delete(bytes, alignment); }};
}

ValueSlot ValueArena::allocate(std::int64_t size_bytes) {
  if (size_bytes > kLargestSharedSlotBytes) {
    return slot_with_own_source(size_bytes);
  }
  const std::int64_t taken_bytes =
      divide_rounding_up(std::max<std::int64_t>(size_bytes, 1), kSlotAlignmentBytes) *
      kSlotAlignmentBytes;
  if (taken_bytes > free_.bytes.size_bytes) {
    // Blocks start small because a folder may hold many thousands of tiny files.
    block_bytes_ = std::max(taken_bytes, std::min(2 * block_bytes_, 2 * kHugePageBytes));
    free_ = slot_with_own_source(block_bytes_);
  }
  ValueSlot slot = free_;
  slot.bytes.size_bytes = size_bytes;
  free_.data += taken_bytes;
  free_.bytes.offset_bytes += taken_bytes;
  free_.bytes.size_bytes -= taken_bytes;
  return slot;
}

}  // namespace tenspect
