#include "io/remote/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <utility>

#include "base/limits.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

/// What a plan keeps ahead of its reader, and a third more for the blocks that are being read.
constexpr std::int64_t kCacheMemoryBytes = 64 * kMiB;
/// A block that has been read once may never be read again. Such blocks are kept on disk up to this
/// size, which takes under a second to write, and a long stream then writes nothing more.
constexpr std::int64_t kSpeculativeSpillBytes = kGiB;
/// The largest single tensors in use, which a transposed read needs whole, are about half of this.
constexpr std::int64_t kMostSpillBytes = 16 * kGiB;

}  // namespace

BlockCache& BlockCache::instance() {
  // Never destroyed, since a tensor in a static may outlive it.
  static auto* const cache = new BlockCache;
  return *cache;
}

void BlockCache::start_fetch(Block& block) {
  block.state = Block::State::Fetching;
  memory_bytes_ += block.end - block.begin;
  while (memory_bytes_ > kCacheMemoryBytes && !(spent_.empty() && unread_.empty())) {
    evict(spent_.empty() ? *unread_.front() : *spent_.front());
  }
}

void BlockCache::end_fetch(Block& block, const std::shared_ptr<std::byte>& memory,
                           std::int64_t size_bytes) {
  memory_bytes_ -= block.end - block.begin;
  block.state = Block::State::Absent;
  if (memory) {
    memory_bytes_ += size_bytes;
    block.state = Block::State::Held;
    block.unread_bytes = std::min(block.unread_bytes, size_bytes);
    block.memory = memory.get();
    block.content =
        whole(memory_source({memory.get(), static_cast<std::size_t>(size_bytes)}, memory));
    shelve(block, unread_);
  }
  fetch_ended.notify_all();
}

void BlockCache::count_read(Block& block, std::int64_t size_bytes) {
  block.unread_bytes -= size_bytes;
  if (block.shelf != &spilled_) {
    shelve(block, block.unread_bytes > 0 ? unread_ : spent_);
  }
}

void BlockCache::drop(Block& block) {
  memory_bytes_ -= block.shelf == &spilled_ ? 0 : block.content.size_bytes;
  std::exchange(block.shelf, nullptr)->erase(block.place);
  block.content = {};
  block.state = Block::State::Absent;
  block.was_dropped = true;
  if (spilled_.empty()) {
    spill_ = nullptr;
  }
}

void BlockCache::shelve(Block& block, std::list<Block*>& shelf) {
  if (block.shelf == nullptr) {
    block.place = shelf.insert(shelf.end(), &block);
  } else {
    shelf.splice(shelf.end(), *block.shelf, block.place);
  }
  block.shelf = &shelf;
}

void BlockCache::evict(Block& block) {
  const bool is_needed = block.unread_bytes > 0 || block.was_dropped;
  const bool has_spare_room =
      !spill_ || spill_->size_bytes() < std::min(kSpeculativeSpillBytes, spill_->room_bytes() / 8);
  if (!(is_needed || has_spare_room) || !spill(block)) {
    drop(block);
  }
}

bool BlockCache::spill(Block& block) {
  // A full file gives way to a new one, which keeps half of the disk's room for others.
  while (spill_ && !spilled_.empty() &&
         spill_->size_bytes() > std::min(kMostSpillBytes, spill_->room_bytes() / 2)) {
    drop(*spilled_.front());
  }
  ByteRange& content = block.content;
  try {
    if (!spill_) {
      spill_ = std::make_shared<SpillFile>();
    }
    const std::span bytes(block.memory, static_cast<std::size_t>(content.size_bytes));
    content = {spill_, spill_->append(bytes), content.size_bytes};
  } catch (const Error&) {
    return false;  // Without a disk, the block is fetched again if it is needed.
  }
  memory_bytes_ -= content.size_bytes;
  shelve(block, spilled_);
  return true;
}

std::shared_ptr<std::byte> block_memory(std::int64_t size_bytes) {
  // malloc would keep large freed blocks in the arena of each thread that fetched one. The
  // pages of a block that is sure to be filled come cheaper all at once than by a fault each.
  constexpr std::int64_t kLeastMappedBytes = 64 * kKiB;
  const auto size = static_cast<std::size_t>(size_bytes);
  if (size_bytes < kLeastMappedBytes) {
    return {new std::byte[size], [](const std::byte* bytes) { delete[] bytes; }};
  }
  void* const pages =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | (size_bytes >= kMiB ? MAP_POPULATE : 0), -1, 0);
  if (pages == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return {static_cast<std::byte*>(pages), [size](std::byte* bytes) { ::munmap(bytes, size); }};
}

}  // namespace tenspect
