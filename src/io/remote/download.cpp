#include "io/remote/download.hpp"

#include <algorithm>

#include "base/byte_order.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kExtentBytes = 512 * kKiB;

}  // namespace

Download::~Download() {
  for (std::size_t i = 0; i < extent_offsets_bytes_.size(); ++i) {
    const std::int64_t left_bytes = size_bytes_ - static_cast<std::int64_t>(i) * kExtentBytes;
    file_->release(extent_offsets_bytes_[i], std::min(kExtentBytes, left_bytes));
  }
}

void Download::append(std::span<const std::byte> bytes) {
  size_bytes_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const std::size_t count = std::min<std::size_t>(bytes.size(), kExtentBytes - pending_.size());
    pending_ += text_of(bytes.first(count));
    bytes = bytes.subspan(count);
    if (std::ssize(pending_) == kExtentBytes) {
      write_extent();
    }
  }
}

void Download::finish() {
  write_extent();
  std::string().swap(pending_);
}

void Download::write_extent() {
  file_ = file_ ? file_ : SpillFile::shared();
  extent_offsets_bytes_.push_back(file_->append(bytes_of(pending_)));
  pending_.clear();
}

void Download::read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const {
  while (!out.empty()) {
    const std::int64_t within = offset_bytes % kExtentBytes;
    const std::int64_t count = std::min(std::ssize(out), kExtentBytes - within);
    file_->read(extent_offsets_bytes_[offset_bytes / kExtentBytes] + within, out.first(count));
    offset_bytes += count;
    out = out.subspan(count);
  }
}

}  // namespace tenspect
