#include "io/remote/prefetcher.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <system_error>

#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// All plans together keep this much ahead of their readers.
constexpr std::int64_t kLookaheadBytes = 48 * kMiB;
/// One for each cell of a full window.
constexpr std::int64_t kMostThreadsOfPlan = kLookaheadBytes / kCellBytes;
/// Past this many in all, a plan gets one.
constexpr std::int64_t kMostFetchThreads = 2 * kMostThreadsOfPlan;
/// A gap this short takes a millisecond of a 1 Gb/s link, and a request takes tens of them.
constexpr std::int64_t kMergedGapBytes = 128 * kKiB;
/// A small request counts as this much, so that a window has a few hundred at most.
constexpr std::int64_t kLeastRequestWeightBytes = 128 * kKiB;
/// They stand for 512 GiB, and take 40 MiB. Past them, each pass makes a plan of its own.
constexpr std::size_t kMostPlannedCells = 1 << 18;

/// Guarded by the cache's mutex, as is the sum of their threads.
std::int64_t fetching_plan_count = 0;
std::int64_t fetch_thread_count = 0;

std::int64_t weight_bytes(const PlannedCell& cell) {
  std::int64_t weight = 0;
  for (const PlannedCell::Run& run : cell.runs) {
    weight += std::max(run.end - run.begin, kLeastRequestWeightBytes);
  }
  return weight;
}

void merge_run(std::vector<PlannedCell::Run>& runs, PlannedCell::Run added) {
  const auto first = std::find_if(runs.begin(), runs.end(), [&](const PlannedCell::Run& run) {
    return added.begin - run.end <= kMergedGapBytes;
  });
  auto last = first;
  for (; last != runs.end() && last->begin - added.end <= kMergedGapBytes; ++last) {
    added = {std::min(added.begin, last->begin), std::max(added.end, last->end),
             added.wanted_bytes + last->wanted_bytes};
  }
  added.wanted_bytes = std::min(added.wanted_bytes, added.end - added.begin);
  runs.insert(runs.erase(first, last), added);
}

}  // namespace

bool PlannedCell::has(std::int64_t begin, std::int64_t end) const {
  return std::any_of(runs.begin(), runs.end(),
                     [&](const Run& run) { return run.begin <= begin && end <= run.end; });
}

Prefetcher::Prefetcher() : context_(current_context()) {}

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(BlockCache::instance().mutex);
    is_abandoned_ = true;
    for (const Job& job : jobs_) {
      if (job.block->state == Block::State::Queued) {
        job.block->state = Block::State::Absent;
      }
    }
    for (const PlannedCell& cell : cells_) {
      auto entry = cell.file->cells_.lower_bound(cell.runs.front().begin / kCellBytes);
      while (entry->second != &cell) {
        ++entry;
      }
      cell.file->cells_.erase(entry);
    }
    fetching_plan_count -= threads_.empty() ? 0 : 1;
    fetch_thread_count -= std::ssize(threads_);
  }
  job_added_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

bool Prefetcher::add(const CachedFile& file, std::int64_t begin, std::int64_t end) {
  const PlannedCell::Run run{begin, end, end - begin};
  for (auto [entry, last] = file.cells_.equal_range(begin / kCellBytes); entry != last; ++entry) {
    if (entry->second->prefetcher == this) {
      merge_run(entry->second->runs, run);
      return true;
    }
  }
  if (cells_.size() == kMostPlannedCells) {
    return false;
  }
  cells_.push_back({this, file.shared_from_this(), cells_.size(), {run}});
  file.cells_.emplace(begin / kCellBytes, &cells_.back());
  return true;
}

void Prefetcher::reach(const PlannedCell& cell, bool is_missing) {
  // A reader that lags a little behind the others finds its block, and moves nothing.
  if (is_missing || cell.position >= back_) {
    front_ = back_ = cell.position;
    window_bytes_ = 0;
  }
  for (; front_ < cell.position; ++front_) {
    window_bytes_ -= weight_bytes(cells_[front_]);
  }
  const std::int64_t share_bytes =
      kLookaheadBytes / (fetching_plan_count + (threads_.empty() ? 1 : 0));
  const std::size_t job_count = jobs_.size();
  for (; back_ < cells_.size() && window_bytes_ < share_bytes; ++back_) {
    enqueue(cells_[back_]);
    window_bytes_ += weight_bytes(cells_[back_]);
  }
  if (jobs_.size() > job_count) {
    start_threads();
    job_added_.notify_all();
  }
}

void Prefetcher::enqueue(const PlannedCell& cell) {
  const CachedFile& file = *cell.file;
  for (const PlannedCell::Run& run : cell.runs) {
    const std::int64_t file_bytes = file.size_bytes_;
    const std::int64_t end = file_bytes < 0 ? run.end : std::min(run.end, file_bytes);
    for (std::int64_t at = run.begin; at < end && !file.local_copy_;) {
      Block* block = file.block_at(at);
      block = block != nullptr ? block : &file.new_block(at, end);
      if (block->state == Block::State::Absent) {
        const std::int64_t gap_bytes = run.end - run.begin - run.wanted_bytes;
        block->state = Block::State::Queued;
        block->prefetcher = this;
        block->unread_bytes = std::max<std::int64_t>(block->end - block->begin - gap_bytes, 1);
        jobs_.push_back({&file, block});
      }
      // What follows the first block of a file may not exist.
      at = file_bytes < 0 ? end : block->end;
    }
  }
}

void Prefetcher::start_threads() {
  if (threads_.empty() && jobs_.size() == 1) {
    return;  // The reader fetches its own block.
  }
  const auto wanted_count =
      std::min(static_cast<std::int64_t>(busy_thread_count_ + jobs_.size()), kMostThreadsOfPlan);
  while (std::ssize(threads_) < wanted_count &&
         (threads_.empty() || fetch_thread_count < kMostFetchThreads)) {
    try {
      threads_.emplace_back(
          [this] { context_ ? context_->run([this] { fetch_jobs(); }) : fetch_jobs(); });
    } catch (const std::system_error&) {
      return;  // Each reader fetches what no thread has.
    }
    fetching_plan_count += threads_.size() == 1 ? 1 : 0;
    ++fetch_thread_count;
  }
}

void Prefetcher::fetch_jobs() {
  std::unique_lock lock(BlockCache::instance().mutex);
  while (true) {
    job_added_.wait(lock, [this] { return is_abandoned_ || !jobs_.empty(); });
    if (is_abandoned_) {
      return;
    }
    const auto [file, block] = jobs_.front();
    jobs_.pop_front();
    if (block->state != Block::State::Queued) {
      continue;
    }
    block->state = Block::State::Absent;
    if (!file->local_copy_ && !file->has_just_failed()) {
      ++busy_thread_count_;
      try {
        file->fetch(lock, *block, is_abandoned_);
      } catch (const std::exception&) {
        // The read that needs the block is told, or tries for itself.
      }
      --busy_thread_count_;
    }
  }
}

}  // namespace tenspect
