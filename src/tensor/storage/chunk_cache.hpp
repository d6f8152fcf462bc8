#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "io/source.hpp"

namespace tenspect {

/// One tensor's decoded chunks that have been read only in part. Each is forgotten once all its
/// elements have been taken. All caches share one budget of memory, past which the least recently
/// used chunk is dropped. If a dropped chunk is asked for again, the reads cross the grid and
/// would decode it over and over, so from then on that tensor's chunks go to a temporary file.
/// Safe from any thread.
class ChunkCache {
 public:
  ChunkCache() = default;
  ChunkCache(const ChunkCache&) = delete;
  ChunkCache(ChunkCache&&) = delete;
  ChunkCache& operator=(const ChunkCache&) = delete;
  ChunkCache& operator=(ChunkCache&&) = delete;
  ~ChunkCache();

  /// The chunk, of which the caller reads `taken_count` elements; null if it is not decoded.
  [[nodiscard]] SourcePtr take(std::int64_t number, std::int64_t taken_count);

  /// The same, but calls `decode` unless another thread does. Reads will take `element_count`.
  [[nodiscard]] SourcePtr keep(std::int64_t number, std::size_t size_bytes,
                               std::int64_t element_count, std::int64_t taken_count,
                               const std::function<void(std::span<std::byte>)>& decode);

 private:
  struct Entry;
  struct Shared;

  [[nodiscard]] static Shared& shared();
  // These need the lock in `Shared`, which also guards the members below.
  [[nodiscard]] SourcePtr take_from(Entry& entry, std::int64_t taken_count);
  void forget(Entry& entry);
  static void make_room(std::size_t size_bytes);

  std::map<std::int64_t, std::shared_ptr<Entry>> entries_;
  std::set<std::int64_t> dropped_;
  bool is_crossed_ = false;
};

}  // namespace tenspect
