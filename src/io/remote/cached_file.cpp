#include "io/remote/cached_file.hpp"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include "base/limits.hpp"
#include "io/remote/prefetcher.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// The least that an unannounced read fetches: under a millisecond of a fast link.
constexpr std::int64_t kLeastFetchBytes = 64 * kKiB;
/// Unannounced reads that run straight on double their requests up to this size.
constexpr std::int64_t kMostUnannouncedBytes = 2 * kCellBytes;
/// A header or a directory is found in fewer unannounced requests. More are a walk from each record
/// to the next, across their values.
constexpr std::int64_t kRequestsBeforeWalk = 6;
/// A link of 160 Mb/s, so that fetching across a hop pays on most. At 50 ms that is 1 MB.
constexpr std::int64_t kSlowLinkBytesPerMicrosecond = 20;
/// Past this much a walk fetches only what it reads, so that a listing is never a long download.
constexpr std::int64_t kMostWalkBytes = 128 * kMiB;
constexpr std::chrono::milliseconds kCancellationCheckInterval{50};

std::atomic<std::int64_t> cached_file_count{0};

}  // namespace

bool ReadPlan::is_useful() noexcept {
  return cached_file_count.load(std::memory_order_relaxed) > 0;
}

CachedFile::CachedFile(RangeFetcher fetcher, std::optional<std::int64_t> size_bytes)
    : fetcher_(std::move(fetcher)), size_bytes_(size_bytes.value_or(-1)) {
  ++cached_file_count;
}

CachedFile::~CachedFile() {
  BlockCache& cache = BlockCache::instance();
  const Lock lock(cache.mutex);
  for (auto& [begin, block] : blocks_) {
    if (block.state == Block::State::Held) {
      cache.drop(block);
    }
  }
  --cached_file_count;
}

std::int64_t CachedFile::size_bytes() const {
  if (size_bytes_ < 0) {
    Lock lock(BlockCache::instance().mutex);
    held_block(lock, 0, 1);
  }
  return size_bytes_;
}

void CachedFile::prefetch(std::int64_t offset_bytes, std::int64_t size_bytes,
                          ReadPlan& plan) const {
  const Lock lock(BlockCache::instance().mutex);
  const bool is_size_known = size_bytes_ >= 0;
  if (local_copy_ || offset_bytes < 0 || (!is_size_known && offset_bytes > 0)) {
    return;
  }
  const std::int64_t limit = is_size_known ? size_bytes_.load() : kCellBytes;
  const std::int64_t end = offset_bytes + std::min(size_bytes, limit - offset_bytes);
  for (std::int64_t begin = offset_bytes; begin < end;) {
    const std::int64_t cut = begin + std::min(end - begin, kCellBytes - begin % kCellBytes);
    if (!plan.prefetcher_) {
      plan.prefetcher_ = std::make_shared<Prefetcher>();
    }
    const PlannedCell* const planned = cell_with(begin, cut);
    if ((planned == nullptr || planned->prefetcher == plan.prefetcher_.get()) &&
        !plan.prefetcher_->add(*this, begin, cut)) {
      return;
    }
    begin = cut;
  }
}

void CachedFile::read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const {
  ReadPlan plan;
  if (std::ssize(out) > kMostUnannouncedBytes) {
    prefetch(offset_bytes, std::ssize(out), plan);
  }
  BlockCache& cache = BlockCache::instance();
  while (!out.empty()) {
    Lock lock(cache.mutex);
    ByteRange part{nullptr, offset_bytes, std::ssize(out)};
    if (Block* const block = held_block(lock, offset_bytes, part.size_bytes)) {
      part = {block->content.source, block->content.offset_bytes + (offset_bytes - block->begin),
              std::min(part.size_bytes, block->end - offset_bytes)};
      cache.count_read(*block, part.size_bytes);
    } else {
      part.source = local_copy_;
    }
    lock.unlock();
    part.source->read(part.offset_bytes, out.first(static_cast<std::size_t>(part.size_bytes)));
    offset_bytes += part.size_bytes;
    out = out.subspan(static_cast<std::size_t>(part.size_bytes));
  }
}

Block* CachedFile::held_block(Lock& lock, std::int64_t offset_bytes,
                              std::int64_t wanted_bytes) const {
  Block* block = block_at(offset_bytes);
  if (const PlannedCell* const cell = cell_with(offset_bytes, offset_bytes + 1)) {
    cell->prefetcher->reach(*cell, block == nullptr || block->state == Block::State::Absent);
    block = block_at(offset_bytes);
  }
  while (!local_copy_) {
    if (block == nullptr) {
      block = &new_unannounced_block(offset_bytes, wanted_bytes);
    }
    if (block->state == Block::State::Held) {
      return block;
    }
    throw_if_cancelled();
    if (block->state == Block::State::Fetching) {
      BlockCache::instance().fetch_ended.wait_for(lock, kCancellationCheckInterval);
    } else if (has_just_failed()) {
      throw Error(failure_->error);
    } else {
      fetch(lock, *block, kNeverAbandoned);
    }
  }
  return nullptr;
}

Block* CachedFile::block_at(std::int64_t offset_bytes) const {
  const auto next = blocks_.upper_bound(offset_bytes);
  Block* const block = next == blocks_.begin() ? nullptr : &std::prev(next)->second;
  return block != nullptr && offset_bytes < block->end ? block : nullptr;
}

Block& CachedFile::new_block(std::int64_t begin, std::int64_t end) const {
  const auto next = blocks_.upper_bound(begin);
  end = next == blocks_.end() ? end : std::min(end, next->first);
  return blocks_
      .emplace_hint(next, begin, Block{.begin = begin, .end = end, .unread_bytes = end - begin})
      ->second;
}

Block& CachedFile::new_unannounced_block(std::int64_t offset_bytes,
                                         std::int64_t wanted_bytes) const {
  const std::int64_t file_bytes = size_bytes_;
  if (file_bytes < 0) {
    return new_block(0, kFileEndBytes);
  }
  const auto next = blocks_.upper_bound(offset_bytes);
  const Block* const before = next == blocks_.begin() ? nullptr : &std::prev(next)->second;
  std::int64_t ahead_bytes = offset_bytes == 0 ? kFileEndBytes : kLeastFetchBytes;
  if (before != nullptr && before->prefetcher == nullptr &&
      offset_bytes - before->end < longest_cheap_hop_bytes()) {
    ahead_bytes = std::max(ahead_bytes, 2 * (offset_bytes - before->begin));
  }
  ahead_bytes = std::min(
      {std::max(ahead_bytes, wanted_bytes), kMostUnannouncedBytes, file_bytes - offset_bytes});
  // A directory at the end of a file is read backwards.
  const std::int64_t tail =
      std::max(file_bytes - kFileEndBytes, before == nullptr ? 0 : before->end);
  Block& block = new_block(std::min(offset_bytes, tail), offset_bytes + ahead_bytes);
  ++unannounced_.requests;
  unannounced_.bytes += block.end - block.begin;
  return block;
}

std::int64_t CachedFile::longest_cheap_hop_bytes() const {
  const bool is_walk =
      unannounced_.requests >= kRequestsBeforeWalk && unannounced_.bytes < kMostWalkBytes;
  // The largest block must reach across two hops to save a request.
  return std::clamp(is_walk ? round_trip_.count() * kSlowLinkBytesPerMicrosecond : 0,
                    kLeastFetchBytes, kMostUnannouncedBytes / 2);
}

const PlannedCell* CachedFile::cell_with(std::int64_t begin, std::int64_t end) const {
  for (auto [entry, last] = cells_.equal_range(begin / kCellBytes); entry != last; ++entry) {
    if (entry->second->has(begin, end)) {
      return entry->second;
    }
  }
  return nullptr;
}

void CachedFile::fetch(Lock& lock, Block& block, const std::atomic<bool>& is_abandoned) const {
  BlockCache& cache = BlockCache::instance();
  cache.start_fetch(block);
  const std::int64_t size_bytes = block.end - block.begin;
  lock.unlock();
  std::shared_ptr<std::byte> memory;
  Fetched fetched;
  const auto start = std::chrono::steady_clock::now();
  try {
    memory = block_memory(size_bytes);
    fetched =
        fetcher_(block.begin, {memory.get(), static_cast<std::size_t>(size_bytes)}, is_abandoned);
    // A file of unknown size may be far shorter than its first block.
    const std::int64_t filled_bytes = fetched.file_bytes - block.begin;
    if (!fetched.local_copy && filled_bytes < size_bytes) {
      const std::shared_ptr<std::byte> roomy = std::exchange(memory, block_memory(filled_bytes));
      std::copy_n(roomy.get(), filled_bytes, memory.get());
    }
  } catch (const Error& error) {
    lock.lock();
    cache.end_fetch(block, nullptr, 0);
    if (error.kind() != ErrorKind::Cancelled) {
      failure_ = Failure{error, std::chrono::steady_clock::now()};
    }
    throw;
  } catch (...) {
    lock.lock();
    cache.end_fetch(block, nullptr, 0);
    throw;
  }
  const auto time = std::chrono::steady_clock::now() - start;
  lock.lock();
  round_trip_ = std::min(round_trip_, std::chrono::ceil<std::chrono::microseconds>(time));
  size_bytes_ = fetched.file_bytes;
  if (fetched.local_copy) {
    local_copy_ = std::move(fetched.local_copy);
    memory = nullptr;
  }
  cache.end_fetch(block, memory, std::min(size_bytes, fetched.file_bytes - block.begin));
}

bool CachedFile::has_just_failed() const {
  return failure_ && std::chrono::steady_clock::now() - failure_->time < kFailureLifetime;
}

}  // namespace tenspect
