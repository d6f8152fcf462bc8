#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "io/source.hpp"
#include "io/spill_file.hpp"

namespace tenspect {

class Prefetcher;

/// The bytes of a remote file that one request fetches. A block whose content is dropped stays, so
/// that a second fetch is known for one.
struct Block {
  enum class State : std::uint8_t { Absent, Queued, Fetching, Held };

  std::int64_t begin = 0;
  std::int64_t end = 0;
  State state = State::Absent;
  /// While `Held`: in the spill file, or in `memory`.
  ByteRange content;
  const std::byte* memory = nullptr;
  /// Of those that it was fetched for.
  std::int64_t unread_bytes = 0;
  bool was_dropped = false;
  /// The one that last queued it; null if a read asked for it unannounced.
  const Prefetcher* prefetcher = nullptr;
  /// While `Held`: the list of the cache that it is in, and its place there.
  std::list<Block*>* shelf = nullptr;
  std::list<Block*>::iterator place;
};

/// Keeps the blocks of all remote files within one budget of memory. Those that may be read again
/// leave it for a temporary file, so that a second pass or a transposed one costs no second fetch.
class BlockCache {
 public:
  /// The process's cache.
  [[nodiscard]] static BlockCache& instance();

  /// Guards the cache, every block, and the maps of every `CachedFile` and `Prefetcher`. The
  /// members below need it held.
  std::mutex mutex;
  /// Told whenever a block stops being `Fetching`.
  std::condition_variable fetch_ended;

  /// Makes room for an absent or queued block, which is then `Fetching`.
  void start_fetch(Block& block);
  /// Without `memory` the fetch gave nothing, and the block is `Absent`.
  void end_fetch(Block& block, const std::shared_ptr<std::byte>& memory, std::int64_t size_bytes);
  void count_read(Block& block, std::int64_t size_bytes);
  /// Makes a held block `Absent`.
  void drop(Block& block);

 private:
  void shelve(Block& block, std::list<Block*>& shelf);
  void evict(Block& block);
  [[nodiscard]] bool spill(Block& block);

  // Least recently used first.
  std::list<Block*> unread_;
  std::list<Block*> spent_;
  std::list<Block*> spilled_;
  /// Of the blocks that are being fetched, or are held in memory.
  std::int64_t memory_bytes_ = 0;
  std::shared_ptr<SpillFile> spill_;
};

/// Room for a block's content, which goes back to the system when it is freed.
[[nodiscard]] std::shared_ptr<std::byte> block_memory(std::int64_t size_bytes);

}  // namespace tenspect
