#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/codecs/inflate.hpp"
#include "io/codecs/inflate_cursor.hpp"
#include "io/spool.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

constexpr Limit kInflatedMemberLimit{"inflated size in bytes of a zip member", 1024 * kGiB};
/// No deflate stream expands more than this.
constexpr std::int64_t kMaxDeflateRatio = 1032;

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
  static constexpr std::size_t kMaxStates = 128;

  std::mutex mutex_;
  std::list<std::unique_ptr<InflateCursor>> cursors_;
  std::size_t state_count_ = 0;
};

/// One spool for all members, so that thousands of them need one descriptor.
class MemberSpool {
 public:
  static std::shared_ptr<MemberSpool> shared() {
    static std::mutex mutex;
    static std::weak_ptr<MemberSpool> instance;
    const std::lock_guard lock(mutex);
    std::shared_ptr<MemberSpool> spool = instance.lock();
    if (!spool) {
      instance = spool = std::make_shared<MemberSpool>();
    }
    return spool;
  }

  /// Returns the member's offset.
  std::int64_t add(const DeflatedBytes& bytes) {
    CheckedInflater inflater(bytes);
    const Scratch buffer(kInflatePieceBytes);
    const std::unique_lock lock(mutex_);
    const std::int64_t offset_bytes = spool_.size_bytes();
    while (const std::int64_t left_bytes = bytes.size_bytes - inflater.position_bytes()) {
      const auto piece = buffer.bytes().first(std::min(left_bytes, kInflatePieceBytes));
      inflater.read(piece);
      spool_.append(piece);
    }
    return offset_bytes;
  }

  void read(std::int64_t offset_bytes, std::span<std::byte> out) const {
    const std::shared_lock lock(mutex_);
    spool_.read(offset_bytes, out);
  }

 private:
  mutable std::shared_mutex mutex_;
  Spool spool_;
};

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

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    const std::lock_guard lock(mutex_);
    if (spool_) {
      spool_->read(spool_offset_bytes_ + offset_bytes, out);
      return;
    }
    std::unique_ptr<InflateCursor> cursor = idle_->take(bytes_);
    // A second pass costs no more than spooling would, and needs no disk.
    if (inflated_bytes_ > 2 * bytes_.size_bytes + kInflatePieceBytes) {
      std::shared_ptr<MemberSpool> spool = MemberSpool::shared();
      spool_offset_bytes_ = spool->add(bytes_);
      spool_ = std::move(spool);
      spool_->read(spool_offset_bytes_ + offset_bytes, out);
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
  mutable std::shared_ptr<MemberSpool> spool_;
  mutable std::int64_t spool_offset_bytes_ = 0;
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
