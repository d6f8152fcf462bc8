#include "formats/onnx/number_source.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

class NumberSource final : public Source {
 public:
  NumberSource(const SourcePtr& source, const NumberList& list)
      : message_(window_source({source, list.message.begin_bytes, list.message.size_bytes()})),
        list_(list) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return list_.count * list_.width_bytes; }

 private:
  /// Varints have no fixed width, so a read starts from the bookmark before it.
  static constexpr std::int64_t kNumbersPerBookmark = 1024;

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    ProtoReader reader(message_);
    const std::int64_t width = list_.width_bytes;
    const std::int64_t bookmark = offset_bytes / width / kNumbersPerBookmark;
    RepeatedNumbers numbers = bookmark_at(bookmark, reader);
    const std::int64_t end_bytes = offset_bytes + std::ssize(out);
    for (std::int64_t at = bookmark * kNumbersPerBookmark * width; at < end_bytes; at += width) {
      const std::uint64_t bits = numbers.has_more(reader) ? numbers.take(reader) : 0;
      for (std::int64_t i = std::max(at, offset_bytes); i < std::min(at + width, end_bytes); ++i) {
        out[i - offset_bytes] = static_cast<std::byte>(bits >> (8 * (i - at)));
      }
    }
  }

  RepeatedNumbers bookmark_at(std::int64_t position, ProtoReader& reader) const {
    const std::lock_guard lock(mutex_);
    if (bookmarks_.empty()) {
      bookmarks_ = place_bookmarks(reader);
    }
    return bookmarks_[position];
  }

  std::vector<RepeatedNumbers> place_bookmarks(ProtoReader& reader) const {
    RepeatedNumbers numbers(reader.everything(), list_.field);
    std::vector<RepeatedNumbers> bookmarks{numbers};
    std::int64_t count = 0;
    while (numbers.has_more(reader)) {
      static_cast<void>(numbers.take(reader));
      if (++count % kNumbersPerBookmark == 0) {
        bookmarks.push_back(numbers);
      }
    }
    require_number_count(count, list_.count);
    return bookmarks;
  }

  SourcePtr message_;
  NumberList list_;
  mutable std::mutex mutex_;
  mutable std::vector<RepeatedNumbers> bookmarks_;
};

}  // namespace

SourcePtr number_source(const SourcePtr& source, const NumberList& list) {
  return std::make_shared<NumberSource>(source, list);
}

std::int64_t count_numbers(ProtoReader& reader, ProtoSpan message, NumberField field) {
  RepeatedNumbers numbers(message, field);
  std::int64_t count = 0;
  while (numbers.has_more(reader)) {
    static_cast<void>(numbers.take(reader));
    ++count;
  }
  return count;
}

void require_number_count(std::int64_t found, std::int64_t needed) {
  if (found != needed) {
    fail("its dtype and shape need {}, but the file lists {}", count_text(needed, "number"),
         count_text(found));
  }
}

}  // namespace tenspect
