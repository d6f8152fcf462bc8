#include "io/codecs/crc.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

/// The CRCs of the disjoint runs of bytes that have been read. Runs that touch are merged.
class CrcRuns {
 public:
  struct Gap {
    std::int64_t begin;
    std::int64_t end;
    friend bool operator==(const Gap&, const Gap&) = default;
  };

  [[nodiscard]] std::size_t size() const { return by_end_.size(); }

  /// The first stretch of [begin, end) that is in no run.
  [[nodiscard]] std::optional<Gap> first_gap(std::int64_t begin, std::int64_t end) const {
    auto next = by_end_.upper_bound(begin);
    if (next != by_end_.end() && next->second.begin <= begin) {
      begin = (next++)->first;
    }
    end = next == by_end_.end() ? end : std::min(end, next->second.begin);
    return begin < end ? std::optional(Gap{begin, end}) : std::nullopt;
  }

  void fill(Gap gap, std::uint32_t crc) {
    Run run{gap.begin, crc};
    if (const auto before = by_end_.find(gap.begin); before != by_end_.end()) {
      run = joined(before->second, crc, gap.end - gap.begin);
      by_end_.erase(before);
    }
    const auto after = by_end_.upper_bound(gap.end);
    if (after != by_end_.end() && after->second.begin == gap.end) {
      after->second = joined(run, after->second.crc, after->first - gap.end);
    } else {
      by_end_.emplace(gap.end, run);
    }
  }

  /// Of the first run.
  [[nodiscard]] std::uint32_t crc() const { return by_end_.begin()->second.crc; }

 private:
  struct Run {
    std::int64_t begin;
    std::uint32_t crc;
  };

  static Run joined(Run run, std::uint32_t next_crc, std::int64_t next_bytes) {
    return {run.begin, static_cast<std::uint32_t>(crc32_combine(run.crc, next_crc, next_bytes))};
  }

  std::map<std::int64_t, Run> by_end_;
};

class CrcCheckedSource final : public Source {
 public:
  CrcCheckedSource(ByteRange range, std::uint32_t crc)
      : range_(std::move(range)), stated_crc_(crc) {
    range_.source->require_range(range_.offset_bytes, range_.size_bytes);
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return range_.size_bytes; }
  [[nodiscard]] Access access() const override { return range_.source->access(); }
  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    range_.prefetch(offset_bytes, size_bytes, plan);
  }

 private:
  /// They take 256 KiB. Reads that leave more, such as those of a tall matrix's columns, are only
  /// counted. Once they add up to the member's size, one pass in order at most doubles their cost.
  static constexpr std::size_t kMostRuns = 4096;

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    range_.source->read(range_.offset_bytes + offset_bytes, out);
    const std::int64_t end_bytes = offset_bytes + std::ssize(out);
    std::unique_lock lock(mutex_);
    read_bytes_ += std::ssize(out);
    while (!found_crc_ && runs_.size() <= kMostRuns) {
      const std::optional<CrcRuns::Gap> gap = runs_.first_gap(offset_bytes, end_bytes);
      if (!gap) {
        break;
      }
      // Outside the lock, while the bytes are in this core's cache.
      lock.unlock();
      const std::uint32_t crc =
          crc32_of(out.subspan(gap->begin - offset_bytes, gap->end - gap->begin));
      lock.lock();
      // Another thread may have read some of the same bytes meanwhile.
      if (runs_.first_gap(gap->begin, gap->end) == gap) {
        runs_.fill(*gap, crc);
      }
    }
    if (!found_crc_ && !runs_.first_gap(0, range_.size_bytes)) {
      found_crc_ = runs_.crc();
    } else if (!found_crc_ && runs_.size() > kMostRuns && read_bytes_ >= range_.size_bytes) {
      found_crc_ = crc_in_one_pass();
      runs_ = {};
    }
    require_zip_crc(found_crc_.value_or(stated_crc_), stated_crc_);
  }

  [[nodiscard]] std::uint32_t crc_in_one_pass() const {
    constexpr std::int64_t kPieceBytes = 256 * kKiB;  // Stays in the second-level cache.
    const Scratch buffer(kPieceBytes);
    std::uint32_t crc = 0;
    for (std::int64_t at = 0; at < range_.size_bytes; at += kPieceBytes) {
      const auto piece = buffer.bytes().first(std::min(kPieceBytes, range_.size_bytes - at));
      range_.source->read(range_.offset_bytes + at, piece);
      crc = crc32_of(piece, crc);
    }
    return crc;
  }

  ByteRange range_;
  std::uint32_t stated_crc_;
  mutable std::mutex mutex_;
  mutable CrcRuns runs_;
  mutable std::int64_t read_bytes_ = 0;
  mutable std::optional<std::uint32_t> found_crc_;
};

}  // namespace

std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t earlier) {
  // For a null pointer, libdeflate starts again.
  return bytes.empty() ? earlier : libdeflate_crc32(earlier, bytes.data(), bytes.size());
}

void require_zip_crc(std::uint32_t found, std::uint32_t stated) {
  if (found != stated) {
    fail(
        "the zip file is damaged: a member has CRC {:08x}, and its entry says {:08x}; copy or "
        "download it again",
        found, stated);
  }
}

SourcePtr crc_checked_source(ByteRange range, std::uint32_t crc) {
  return std::make_shared<CrcCheckedSource>(std::move(range), crc);
}

}  // namespace tenspect
