#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "base/limits.hpp"
#include "io/remote/cached_file.hpp"
#include "tenspect/context.hpp"

namespace tenspect {

/// A plan cuts each file at the multiples of this size, and no request of its own is larger. A link
/// of 10 Gb/s at 50 ms needs 60 MiB in flight, which servers give only over many connections.
inline constexpr std::int64_t kCellBytes = 2 * kMiB;

/// What one plan wants of one cell of a file.
struct PlannedCell {
  struct Run {
    std::int64_t begin;
    std::int64_t end;
    /// Less than its length where it spans gaps.
    std::int64_t wanted_bytes;
  };

  Prefetcher* prefetcher;
  std::shared_ptr<const CachedFile> file;
  /// In the plan.
  std::size_t position;
  /// In rising order, and too far apart to be worth one request.
  std::vector<Run> runs;

  [[nodiscard]] bool has(std::int64_t begin, std::int64_t end) const;
};

/// The working part of a `ReadPlan`: its cells in the order in which they were first announced, and
/// the threads that fetch a window of them ahead of the last one read.
class Prefetcher {
 public:
  Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  /// Abandons what has not arrived.
  ~Prefetcher();

  // These need the cache's mutex.

  /// The range lies in one cell. False if the plan is full.
  bool add(const CachedFile& file, std::int64_t begin, std::int64_t end);
  /// A reader has come to `cell`.
  void reach(const PlannedCell& cell, bool is_missing);

 private:
  struct Job {
    const CachedFile* file;
    Block* block;
  };

  void enqueue(const PlannedCell& cell);
  void start_threads();
  void fetch_jobs();

  Context* context_;
  std::deque<PlannedCell> cells_;
  /// The window is the cells from `front_` up to `back_`, which have been queued.
  std::size_t front_ = 0;
  std::size_t back_ = 0;
  std::int64_t window_bytes_ = 0;
  std::deque<Job> jobs_;
  std::condition_variable job_added_;
  std::vector<std::thread> threads_;
  std::size_t busy_thread_count_ = 0;
  std::atomic<bool> is_abandoned_{false};
};

}  // namespace tenspect
