#include "io/source.hpp"

#include <algorithm>
#include <cstring>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return std::ssize(bytes_); }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    std::memcpy(out.data(), bytes_.data() + offset_bytes, out.size());
  }

  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

class WindowSource final : public Source {
 public:
  explicit WindowSource(ByteRange range) : range_(std::move(range)) {
    range_.source->require_range(range_.offset_bytes, range_.size_bytes);
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return range_.size_bytes; }
  [[nodiscard]] Access access() const override { return range_.source->access(); }
  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    range_.prefetch(offset_bytes, size_bytes, plan);
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    range_.source->read(range_.offset_bytes + offset_bytes, out);
  }

  ByteRange range_;
};

}  // namespace

void Source::require_range(std::int64_t offset_bytes, std::int64_t size_bytes) const {
  const std::int64_t available = this->size_bytes();
  if (offset_bytes < 0 || size_bytes < 0) {
    fail("the file is damaged: it refers to {} bytes at offset {}", size_bytes, offset_bytes);
  }
  if (offset_bytes > available || size_bytes > available - offset_bytes) {
    fail(
        "the file is cut off or damaged: it needs {} at offset {}, but ends at {} (an unfinished "
        "download or copy?)",
        count_text(size_bytes, "byte"), count_text(offset_bytes), count_text(available));
  }
}

void Source::read(std::int64_t offset_bytes, std::span<std::byte> out) const {
  require_range(offset_bytes, std::ssize(out));
  if (!out.empty()) {
    read_checked(offset_bytes, out);
  }
}

std::string Source::read_string(std::int64_t offset_bytes, std::int64_t size_bytes) const {
  require_range(offset_bytes, size_bytes);
  std::string text(static_cast<std::size_t>(size_bytes), '\0');
  read(offset_bytes, std::as_writable_bytes(std::span(text)));
  return text;
}

void ByteRange::prefetch(std::int64_t skipped_bytes, std::int64_t most_bytes,
                         ReadPlan& plan) const {
  if (source && skipped_bytes >= 0 && skipped_bytes < size_bytes) {
    source->prefetch(offset_bytes + skipped_bytes, std::min(most_bytes, size_bytes - skipped_bytes),
                     plan);
  }
}

ByteRange whole(SourcePtr source) {
  const std::int64_t size_bytes = source->size_bytes();
  return {std::move(source), 0, size_bytes};
}

SourcePtr memory_source(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return memory_source(bytes_of(*owner), owner);
}

SourcePtr memory_source(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  return std::make_shared<MemorySource>(bytes, std::move(owner));
}

SourcePtr window_source(ByteRange range) {
  return std::make_shared<WindowSource>(std::move(range));
}

}  // namespace tenspect
