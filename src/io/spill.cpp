#include "io/spill.hpp"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/spool.hpp"

namespace tenspect {
namespace {

/// An eighth of the 64 MiB in which a command is to run.
constexpr std::int64_t kSpillMemoryBytes = 8 * kMiB;

std::atomic<std::int64_t> spilled_memory_bytes{0};

/// Null if the budget has no room for it.
std::shared_ptr<std::vector<std::byte>> memory_within_budget(std::int64_t size_bytes) {
  if (size_bytes > kSpillMemoryBytes) {
    return nullptr;
  }
  if ((spilled_memory_bytes += size_bytes) > kSpillMemoryBytes) {
    spilled_memory_bytes -= size_bytes;
    return nullptr;
  }
  return {new std::vector<std::byte>(size_bytes), [](const std::vector<std::byte>* bytes) {
            spilled_memory_bytes -= std::ssize(*bytes);
            delete bytes;
          }};
}

}  // namespace

class Spill::File final : public Source {
 public:
  /// Takes room in the file that is in use, or in a new one.
  static std::pair<std::shared_ptr<File>, std::int64_t> take_room(std::int64_t size_bytes) {
    static std::mutex mutex;
    static std::weak_ptr<File> current;
    const std::lock_guard lock(mutex);
    std::shared_ptr<File> file = current.lock();
    if (!file) {
      on_temporary_file([&] { current = file = std::make_shared<File>(); });
    }
    const std::int64_t offset_bytes = file->size_bytes_;
    file->size_bytes_ = checked_add(offset_bytes, size_bytes);
    return {std::move(file), offset_bytes};
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

  void write(std::int64_t offset_bytes, std::span<const std::byte> bytes) const {
    on_temporary_file([&] { descriptor_.write_at(offset_bytes, bytes); });
  }

  /// A file system without holes keeps the space until the file ends.
  void release(const ByteRange& range) const {
    fallocate(descriptor_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.offset_bytes,
              range.size_bytes);
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    descriptor_.read_at(offset_bytes, out);
  }

  Descriptor descriptor_ = unlinked_temporary_file();
  std::atomic<std::int64_t> size_bytes_ = 0;
};

Spill::Spill(std::int64_t size_bytes) {
  if (const auto memory = memory_within_budget(size_bytes)) {
    memory_ = memory->data();
    range_ = whole(memory_source(*memory, memory));
    return;
  }
  auto [file, offset_bytes] = File::take_room(size_bytes);
  file_ = file.get();
  range_ = {std::move(file), offset_bytes, size_bytes};
}

void Spill::append(std::span<const std::byte> bytes) {
  if (std::ssize(bytes) > range_.size_bytes - written_bytes_) {
    fail("the file is damaged: a part decodes to more than its {}",
         count_text(range_.size_bytes, "byte"));
  }
  if (file_ != nullptr) {
    file_->write(range_.offset_bytes + written_bytes_, bytes);
  } else {
    std::ranges::copy(bytes, memory_ + written_bytes_);
  }
  written_bytes_ += std::ssize(bytes);
}

ByteRange Spill::finish() && {
  if (written_bytes_ != range_.size_bytes) {
    fail("the file is damaged: a part decodes to {}, not {}", count_text(written_bytes_, "byte"),
         count_text(range_.size_bytes));
  }
  return std::move(range_);
}

SourcePtr Spill::finish_passing() && {
  const File* const file = file_;
  const ByteRange range = std::move(*this).finish();
  const SourcePtr window = window_source(range);
  return {window.get(), [window, range, file](const Source* /*ended*/) {
            if (file != nullptr) {
              file->release(range);
            }
          }};
}

}  // namespace tenspect
