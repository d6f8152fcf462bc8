#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "io/descriptor.hpp"
#include "io/source.hpp"

namespace tenspect {

/// An unlinked temporary file that any thread may add to while others read.
class SpillFile final : public Source {
 public:
  /// Throws `Error` if none can be made.
  SpillFile();

  /// The one that is in use, or a new one, so that many users take one descriptor.
  [[nodiscard]] static std::shared_ptr<SpillFile> shared();

  /// Takes room at the end, and returns where it starts.
  [[nodiscard]] std::int64_t claim(std::int64_t size_bytes);
  /// Throws `Error` if the disk refuses the bytes.
  void write(std::int64_t offset_bytes, std::span<const std::byte> bytes) const;
  /// Claims and writes.
  std::int64_t append(std::span<const std::byte> bytes);
  /// A file system without holes keeps the space until the file ends.
  void release(std::int64_t offset_bytes, std::int64_t size_bytes) const;
  /// What its disk had free when it was made.
  [[nodiscard]] std::int64_t room_bytes() const noexcept { return room_bytes_; }
  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override;

  Descriptor file_;
  std::int64_t room_bytes_ = 0;
  std::atomic<std::int64_t> size_bytes_{0};
};

}  // namespace tenspect
