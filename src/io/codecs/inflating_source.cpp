#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/codecs/crc.hpp"
#include "io/codecs/inflate.hpp"
#include "io/codecs/inflater.hpp"
#include "io/spill.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

constexpr Limit kInflatedMemberLimit{"inflated size in bytes of a zip member", 1024 * kGiB};
/// No deflate stream expands more than this.
constexpr std::int64_t kMaxDeflateRatio = 1032;

/// For output that is only passed over or passed on.
constexpr std::int64_t kInflatePieceBytes = 256 * kKiB;

/// Inflates from the start, and checks the size and the CRC at the end. `bytes` must outlive it.
class CheckedInflater {
 public:
  explicit CheckedInflater(const DeflatedBytes& bytes)
      : bytes_(&bytes), inflater_(bytes.compressed) {}

  [[nodiscard]] std::int64_t position_bytes() const { return position_bytes_; }
  void read(std::span<std::byte> out);

 private:
  const DeflatedBytes* bytes_;
  Inflater inflater_;
  std::int64_t position_bytes_ = 0;
  std::uint32_t crc_ = 0;
};

/// Reads at any offset. It leaves bookmarks in a large stream, so that a look at the last rows
/// after a pass does not cost another one. `bytes` must outlive it.
class InflateCursor {
 public:
  explicit InflateCursor(const DeflatedBytes& bytes) : bytes_(&bytes) {}

  [[nodiscard]] bool is_for(const DeflatedBytes& bytes) const { return bytes_ == &bytes; }
  /// Each takes about 40 KiB.
  [[nodiscard]] std::size_t state_count() const { return bookmarks_.size() + (current_ ? 1 : 0); }

  /// Returns how many bytes it had to inflate.
  std::int64_t read(std::int64_t offset_bytes, std::span<std::byte> out);

 private:
  void move_before(std::int64_t offset_bytes);
  void advance(std::span<std::byte> out);

  const DeflatedBytes* bytes_;
  std::optional<CheckedInflater> current_;
  std::list<CheckedInflater> bookmarks_;
};

void CheckedInflater::read(std::span<std::byte> out) {
  const std::size_t filled = inflater_.read(out);
  position_bytes_ += static_cast<std::int64_t>(filled);
  if (filled < out.size()) {
    fail(
        "the zip file is damaged: a member inflates to {}, and its entry says {}; copy or download "
        "it again",
        count_text(position_bytes_, "byte"), count_text(bytes_->size_bytes));
  }
  crc_ = crc32_of(out, crc_);
  if (position_bytes_ == bytes_->size_bytes) {
    require_zip_crc(crc_, bytes_->crc);
  }
}

std::int64_t InflateCursor::read(std::int64_t offset_bytes, std::span<std::byte> out) {
  move_before(offset_bytes);
  const std::int64_t start_bytes = current_->position_bytes();
  if (start_bytes < offset_bytes) {
    const Scratch skipped(std::min(kInflatePieceBytes, offset_bytes - start_bytes));
    while (const std::size_t gap_bytes = offset_bytes - current_->position_bytes()) {
      advance(skipped.bytes().first(std::min(gap_bytes, skipped.bytes().size())));
    }
  }
  advance(out);
  const std::int64_t end_bytes = current_->position_bytes();
  if (end_bytes == bytes_->size_bytes) {
    current_.reset();
  }
  return end_bytes - start_bytes;
}

void InflateCursor::move_before(std::int64_t offset_bytes) {
  if (current_ && current_->position_bytes() > offset_bytes) {
    current_.reset();
  }
  const auto bookmark = std::find_if(bookmarks_.rbegin(), bookmarks_.rend(), [&](auto& state) {
    return state.position_bytes() <= offset_bytes;
  });
  if (bookmark != bookmarks_.rend() &&
      (!current_ || current_->position_bytes() < bookmark->position_bytes())) {
    current_.emplace(*bookmark);
  } else if (!current_) {
    current_.emplace(*bytes_);
  }
}

void InflateCursor::advance(std::span<std::byte> out) {
  // 1.3 MiB in all, and at least 4 MiB apart, where they are 1% of what they skip.
  constexpr std::int64_t kMostBookmarks = 32;
  const std::int64_t spacing_bytes = std::max(4 * kMiB, bytes_->size_bytes / kMostBookmarks);
  const std::int64_t last_bytes = bookmarks_.empty() ? 0 : bookmarks_.back().position_bytes();
  if (current_->position_bytes() - last_bytes >= spacing_bytes) {
    bookmarks_.push_back(*current_);
  }
  current_->read(out);
}

/// Holds cursors between reads and drops the oldest, so that memory does not grow with the
/// number of members or of files.
class IdleCursors {
 public:
  /// Every source shares ownership, so that none outlives it at exit.
  static std::shared_ptr<IdleCursors> shared() {
    static const auto instance = std::make_shared<IdleCursors>();
    return instance;
  }

  std::unique_ptr<InflateCursor> take(const DeflatedBytes& bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(cursors_.begin(), cursors_.end(),
                                    [&](const auto& cursor) { return cursor->is_for(bytes); });
    if (found == cursors_.end()) {
      return nullptr;
    }
    std::unique_ptr<InflateCursor> cursor = std::move(*found);
    cursors_.erase(found);
    state_count_ -= cursor->state_count();
    return cursor;
  }

  void keep(std::unique_ptr<InflateCursor> cursor) {
    if (cursor->state_count() == 0) {
      return;
    }
    const std::lock_guard lock(mutex_);
    cursors_.push_front(std::move(cursor));
    state_count_ += cursors_.front()->state_count();
    while (state_count_ > kMaxStates) {
      state_count_ -= cursors_.back()->state_count();
      cursors_.pop_back();
    }
  }

 private:
  /// 5 MiB: the bookmarks of both sides of a diff, twice over.
  static constexpr std::size_t kMaxStates = 128;

  std::mutex mutex_;
  std::list<std::unique_ptr<InflateCursor>> cursors_;
  std::size_t state_count_ = 0;
};

SourcePtr inflated_whole(const DeflatedBytes& bytes) {
  CheckedInflater inflater(bytes);
  Spill content(bytes.size_bytes);
  const Scratch buffer(kInflatePieceBytes);
  while (const std::int64_t left_bytes = bytes.size_bytes - inflater.position_bytes()) {
    const auto piece = buffer.bytes().first(std::min(left_bytes, kInflatePieceBytes));
    inflater.read(piece);
    content.append(piece);
  }
  return std::move(content).finish_passing();
}

class InflatingSource final : public Source {
 public:
  explicit InflatingSource(DeflatedBytes bytes) : bytes_(std::move(bytes)) {}
  InflatingSource(const InflatingSource&) = delete;
  InflatingSource(InflatingSource&&) = delete;
  InflatingSource& operator=(const InflatingSource&) = delete;
  InflatingSource& operator=(InflatingSource&&) = delete;
  ~InflatingSource() override { idle_->take(bytes_); }

  [[nodiscard]] std::int64_t size_bytes() const override { return bytes_.size_bytes; }
  [[nodiscard]] Access access() const override { return Access::Sequential; }
  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    // A stream is inflated from its start. Where a place lies in it is judged by proportion, with
    // the least that an inflater reads to spare.
    const double share = (static_cast<double>(offset_bytes) + static_cast<double>(size_bytes)) /
                         static_cast<double>(std::max<std::int64_t>(bytes_.size_bytes, 1));
    const auto compressed_bytes = static_cast<double>(bytes_.compressed.size_bytes);
    bytes_.compressed.prefetch(
        0, static_cast<std::int64_t>(std::clamp(share, 0.0, 1.0) * compressed_bytes) + kKiB, plan);
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<InflateCursor> cursor = idle_->take(bytes_);
    // A second pass costs no more than spilling would, and needs no disk.
    if (inflated_bytes_ > 2 * bytes_.size_bytes + kInflatePieceBytes) {
      spilled_ = spilled_ ? spilled_ : inflated_whole(bytes_);
      spilled_->read(offset_bytes, out);
      return;
    }
    if (!cursor) {
      cursor = std::make_unique<InflateCursor>(bytes_);
    }
    inflated_bytes_ += cursor->read(offset_bytes, out);
    idle_->keep(std::move(cursor));
  }

  DeflatedBytes bytes_;
  std::shared_ptr<IdleCursors> idle_ = IdleCursors::shared();
  mutable std::mutex mutex_;
  mutable std::int64_t inflated_bytes_ = 0;
  mutable SourcePtr spilled_;
};

}  // namespace

SourcePtr inflating_source(DeflatedBytes bytes) {
  require_within(kInflatedMemberLimit, bytes.size_bytes);
  if (bytes.size_bytes / kMaxDeflateRatio > bytes.compressed.size_bytes) {
    fail("the zip file is damaged: a member of {} cannot inflate to {}",
         count_text(bytes.compressed.size_bytes, "byte"), count_text(bytes.size_bytes));
  }
  return std::make_shared<InflatingSource>(std::move(bytes));
}

}  // namespace tenspect
