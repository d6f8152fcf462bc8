#include "tensor/storage/chunk_cache.hpp"

#include <list>
#include <mutex>
#include <utility>

#include "base/limits.hpp"
#include "io/spill.hpp"

namespace tenspect {
namespace {

/// A band of 1 MiB square chunks across 16,384 columns of float32.
constexpr std::size_t kChunkCacheBytes = 32 * kMiB;

}  // namespace

struct ChunkCache::Entry {
  ChunkCache* owner = nullptr;
  std::int64_t number = 0;
  std::int64_t untaken_count = 0;
  /// Null until it is decoded.
  SourcePtr content;
  /// While the content is in the cache's memory: the bytes, and its place in `Shared::by_use`.
  std::span<const std::byte> in_memory;
  std::list<Entry*>::iterator use;
  /// Held by the thread that decodes it.
  std::mutex decoding;
};

struct ChunkCache::Shared {
  std::mutex mutex;
  /// The least recently used first.
  std::list<Entry*> by_use;
  std::size_t size_bytes = 0;

  void remove(Entry& entry) {
    if (!entry.in_memory.empty()) {
      size_bytes -= std::exchange(entry.in_memory, {}).size();
      by_use.erase(entry.use);
    }
  }
};

ChunkCache::Shared& ChunkCache::shared() {
  static Shared& shared = *new Shared;  // It outlives a user's static tensors.
  return shared;
}

ChunkCache::~ChunkCache() {
  const std::lock_guard lock(shared().mutex);
  for (const auto& [number, entry] : entries_) {
    shared().remove(*entry);
  }
}

SourcePtr ChunkCache::take(std::int64_t number, std::int64_t taken_count) {
  const std::lock_guard lock(shared().mutex);
  const auto found = entries_.find(number);
  return found != entries_.end() && found->second->content ? take_from(*found->second, taken_count)
                                                           : nullptr;
}

SourcePtr ChunkCache::keep(std::int64_t number, std::size_t size_bytes, std::int64_t element_count,
                           std::int64_t taken_count,
                           const std::function<void(std::span<std::byte>)>& decode) {
  std::unique_lock lock(shared().mutex);
  std::shared_ptr<Entry>& slot = entries_[number];
  if (!slot) {
    slot = std::make_shared<Entry>();
    slot->owner = this;
    slot->number = number;
    slot->untaken_count = element_count;
    is_crossed_ = is_crossed_ || dropped_.contains(number);
  }
  const std::shared_ptr<Entry> entry = slot;
  lock.unlock();

  const std::lock_guard decoding(entry->decoding);
  // Only a holder of `decoding` sets the content for the first time.
  if (lock.lock(); !entry->content) {
    make_room(size_bytes);
    lock.unlock();
    const std::shared_ptr<std::byte[]> buffer(new std::byte[size_bytes]);
    const std::span bytes(buffer.get(), size_bytes);
    decode(bytes);
    lock.lock();
    entry->content = memory_source(bytes, buffer);
    entry->in_memory = bytes;
    entry->use = shared().by_use.insert(shared().by_use.end(), entry.get());
    shared().size_bytes += size_bytes;
  }
  return take_from(*entry, taken_count);
}

SourcePtr ChunkCache::take_from(Entry& entry, std::int64_t taken_count) {
  SourcePtr content = entry.content;
  entry.untaken_count -= taken_count;
  if (entry.untaken_count <= 0) {
    forget(entry);
  } else if (!entry.in_memory.empty()) {
    shared().by_use.splice(shared().by_use.end(), shared().by_use, entry.use);
  }
  return content;
}

void ChunkCache::forget(Entry& entry) {
  shared().remove(entry);
  // A thread that waited for this entry may come after another has taken its place.
  if (const auto found = entries_.find(entry.number);
      found != entries_.end() && found->second.get() == &entry) {
    entries_.erase(found);
  }
}

void ChunkCache::make_room(std::size_t size_bytes) {
  // The latest stays whatever its size, since the other side of a comparison is reading it.
  while (shared().by_use.size() > 1 && shared().size_bytes + size_bytes > kChunkCacheBytes) {
    Entry& oldest = *shared().by_use.front();
    if (oldest.owner->is_crossed_) {
      Spill spill(std::ssize(oldest.in_memory));
      spill.append(oldest.in_memory);
      oldest.content = std::move(spill).finish_passing();
      shared().remove(oldest);
    } else {
      oldest.owner->dropped_.insert(oldest.number);
      oldest.owner->forget(oldest);
    }
  }
}

}  // namespace tenspect
