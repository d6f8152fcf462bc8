#include "io/codecs/inflater.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {

Inflater::Inflater(ByteRange compressed) : rest_(std::move(compressed)) {
  // A negative window size tells zlib that the stream has no header.
  if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) {
    fail(ErrorKind::System, "not enough memory to inflate");
  }
}

Inflater::Inflater(const Inflater& other) : rest_(other.rest_), has_ended_(other.has_ended_) {
  if (inflateCopy(&stream_, const_cast<z_stream*>(&other.stream_)) != Z_OK) {
    fail(ErrorKind::System, "not enough memory to inflate");
  }
  // Buffered input is read again, so that a copy which is only kept stays small.
  rest_.offset_bytes -= stream_.avail_in;
  rest_.size_bytes += stream_.avail_in;
  stream_.avail_in = 0;
}

Inflater::~Inflater() { inflateEnd(&stream_); }

void Inflater::refill() {
  // It starts small, because listing a file needs only a header.
  const std::int64_t wanted_bytes =
      std::clamp<std::int64_t>(4 * std::ssize(buffer_), kKiB, 64 * kKiB);
  buffer_.resize(std::min(wanted_bytes, rest_.size_bytes));
  rest_.source->read(rest_.offset_bytes, buffer_);
  rest_.offset_bytes += std::ssize(buffer_);
  rest_.size_bytes -= std::ssize(buffer_);
  stream_.next_in = reinterpret_cast<Bytef*>(buffer_.data());
  stream_.avail_in = static_cast<uInt>(buffer_.size());
}

std::size_t Inflater::read(std::span<std::byte> out) {
  std::size_t filled = 0;
  while (filled < out.size() && !has_ended_) {
    if (stream_.avail_in == 0 && rest_.size_bytes > 0) {
      refill();
    }
    const auto room = static_cast<uInt>(std::min<std::size_t>(out.size() - filled, kGiB));
    stream_.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    filled += room - stream_.avail_out;
    if (status == Z_STREAM_END) {
      has_ended_ = true;
    } else if (status == Z_BUF_ERROR) {
      fail("the compressed data is cut off; copy or download the file again");
    } else if (status != Z_OK) {
      fail("the compressed data is damaged: {}",
           stream_.msg != nullptr ? stream_.msg : zError(status));
    }
  }
  return filled;
}

}  // namespace tenspect
