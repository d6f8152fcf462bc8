#include "io/spill.hpp"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/spill_file.hpp"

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

Spill::Spill(std::int64_t size_bytes) {
  if (const auto memory = memory_within_budget(size_bytes)) {
    memory_ = memory->data();
    range_ = whole(memory_source(*memory, memory));
    return;
  }
  const std::shared_ptr<SpillFile> file = SpillFile::shared();
  file_ = file.get();
  range_ = {file, file->claim(size_bytes), size_bytes};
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
  const SpillFile* const file = file_;
  const ByteRange range = std::move(*this).finish();
  const SourcePtr window = window_source(range);
  return {window.get(), [window, range, file](const Source* /*ended*/) {
            if (file != nullptr) {
              file->release(range.offset_bytes, range.size_bytes);
            }
          }};
}

}  // namespace tenspect
