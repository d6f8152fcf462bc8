#include "io/source_reader.hpp"

#include <algorithm>
#include <cstring>

namespace tenspect {
namespace {

constexpr std::int64_t kLeastReadAheadBytes = 4 << 10;
constexpr std::int64_t kMostReadAheadBytes = 128 << 10;

}  // namespace

SourceReader::SourceReader(SourcePtr source, std::int64_t position_bytes)
    : source_(std::move(source)), size_bytes_(source_->size_bytes()) {
  seek(position_bytes);
}

void SourceReader::seek(std::int64_t position_bytes) {
  source_->require_range(position_bytes, 0);
  position_bytes_ = position_bytes;
}

void SourceReader::skip(std::int64_t size_bytes) {
  source_->require_range(position_bytes_, size_bytes);
  position_bytes_ += size_bytes;
}

void SourceReader::read(std::span<std::byte> out) {
  if (std::ssize(out) > remaining_bytes()) {
    source_->require_range(position_bytes_, std::ssize(out));
  }
  while (!out.empty()) {
    const std::int64_t at = position_bytes_ - buffer_start_bytes_;
    if (at >= 0 && at < std::ssize(buffer_)) {
      const std::size_t count = std::min(out.size(), buffer_.size() - static_cast<std::size_t>(at));
      std::memcpy(out.data(), buffer_.data() + at, count);
      position_bytes_ += static_cast<std::int64_t>(count);
      out = out.subspan(count);
    } else if (std::ssize(out) >= kLeastReadAheadBytes) {
      source_->read(position_bytes_, out);
      position_bytes_ += std::ssize(out);
      return;
    } else {
      // Reads ahead further while the cursor runs straight on, and little after a jump.
      const std::int64_t ahead = std::clamp<std::int64_t>(
          at == std::ssize(buffer_) ? 2 * at : 0, kLeastReadAheadBytes, kMostReadAheadBytes);
      buffer_ = source_->read_string(position_bytes_, std::min(ahead, remaining_bytes()));
      buffer_start_bytes_ = position_bytes_;
    }
  }
}

std::string SourceReader::read_string(std::int64_t size_bytes) {
  source_->require_range(position_bytes_, size_bytes);
  std::string text(static_cast<std::size_t>(size_bytes), '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace tenspect
