#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>

#include "base/limits.hpp"
#include "io/codecs/inflate.hpp"
#include "io/codecs/inflater.hpp"

namespace tenspect {

/// For output that is only passed over or passed on.
inline constexpr std::int64_t kInflatePieceBytes = 256 * kKiB;

/// Inflates from the start, and checks the size and the CRC at the end. `bytes` must outlive it.
class CheckedInflater {
 public:
  explicit CheckedInflater(const DeflatedBytes& bytes)
      : bytes_(&bytes), inflater_(bytes.compressed, DeflateFraming::Raw) {}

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

}  // namespace tenspect
