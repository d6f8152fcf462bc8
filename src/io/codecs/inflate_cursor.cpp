#include "io/codecs/inflate_cursor.hpp"

#include <zlib.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {

void CheckedInflater::read(std::span<std::byte> out) {
  const std::size_t filled = inflater_.read(out);
  position_bytes_ += static_cast<std::int64_t>(filled);
  if (filled < out.size()) {
    fail(
        "the zip file is damaged: a member inflates to {}, and its entry says {}; copy or download "
        "it again",
        count_text(position_bytes_, "byte"), count_text(bytes_->size_bytes));
  }
  crc_ = static_cast<std::uint32_t>(
      crc32_z(crc_, reinterpret_cast<const Bytef*>(out.data()), out.size()));
  if (position_bytes_ == bytes_->size_bytes && crc_ != bytes_->crc) {
    fail(
        "the zip file is damaged: a member has CRC {:08x}, and its entry says {:08x}; copy or "
        "download it again",
        crc_, bytes_->crc);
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
  constexpr std::int64_t kMostBookmarks = 32;
  const std::int64_t spacing_bytes = std::max(4 * kMiB, bytes_->size_bytes / kMostBookmarks);
  const std::int64_t last_bytes = bookmarks_.empty() ? 0 : bookmarks_.back().position_bytes();
  if (current_->position_bytes() - last_bytes >= spacing_bytes) {
    bookmarks_.push_back(*current_);
  }
  current_->read(out);
}

}  // namespace tenspect
