#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "io/read_plan.hpp"
#include "io/remote/block_cache.hpp"
#include "io/source.hpp"
#include "tenspect/context.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

struct PlannedCell;

/// What is fetched of the start or the end of a file: the header or the directory of 1,000 tensors.
inline constexpr std::int64_t kFileEndBytes = 128 << 10;

/// A failed fetch has used up its retries, so the reads that follow it fail at once for this long.
inline constexpr std::chrono::seconds kFailureLifetime{30};

/// For work that only its context can cancel.
inline const std::atomic<bool> kNeverAbandoned{false};

struct Fetched {
  /// Of the whole file.
  std::int64_t file_bytes = 0;
  /// Set if all of the file is now at hand, as from a server without ranges. Nothing was filled.
  SourcePtr local_copy;
};

/// Fills `out` from `offset_bytes` on, as far as the file goes, or throws `Error`. It is called
/// from many threads, and gives up with the kind `Cancelled` once `is_abandoned` is set.
using RangeFetcher = std::function<Fetched(std::int64_t offset_bytes, std::span<std::byte> out,
                                           const std::atomic<bool>& is_abandoned)>;

/// A remote file, read through the block cache.
class CachedFile final : public Source, public std::enable_shared_from_this<CachedFile> {
 public:
  /// Fetches nothing.
  CachedFile(RangeFetcher fetcher, std::optional<std::int64_t> size_bytes);
  ~CachedFile() override;

  /// If it is not known, this fetches the start of the file, and may throw.
  [[nodiscard]] std::int64_t size_bytes() const override;
  /// While the size is not known, only the start of the file can be announced.
  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override;

 private:
  friend class Prefetcher;
  using Lock = std::unique_lock<std::mutex>;

  struct Failure {
    Error error;
    std::chrono::steady_clock::time_point time;
  };

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override;

  // These need the cache's mutex.

  /// The block with `offset_bytes`, once it is held; null if there is a local copy instead.
  Block* held_block(Lock& lock, std::int64_t offset_bytes, std::int64_t wanted_bytes) const;
  /// Null if no block has it.
  [[nodiscard]] Block* block_at(std::int64_t offset_bytes) const;
  /// A block from `begin` up to `end`, or to the next block if that comes first.
  Block& new_block(std::int64_t begin, std::int64_t end) const;
  Block& new_unannounced_block(std::int64_t offset_bytes, std::int64_t wanted_bytes) const;
  /// Up to this distance, the bytes between two reads cost less than a request for the second.
  [[nodiscard]] std::int64_t longest_cheap_hop_bytes() const;
  /// The live plans' cell that has all of the range, or null.
  [[nodiscard]] const PlannedCell* cell_with(std::int64_t begin, std::int64_t end) const;
  /// Unlocks meanwhile.
  void fetch(Lock& lock, Block& block, const std::atomic<bool>& is_abandoned) const;
  [[nodiscard]] bool has_just_failed() const;

  RangeFetcher fetcher_;
  /// Negative until it is known.
  mutable std::atomic<std::int64_t> size_bytes_;
  /// By their start. They do not overlap.
  mutable std::map<std::int64_t, Block> blocks_;
  /// By their number in the file.
  mutable std::multimap<std::int64_t, PlannedCell*> cells_;
  mutable Transfer unannounced_;
  /// The shortest time that a fetch has taken.
  mutable std::chrono::microseconds round_trip_ = std::chrono::hours(1);
  mutable SourcePtr local_copy_;
  mutable std::optional<Failure> failure_;
};

}  // namespace tenspect
