#pragma once

#include <ioapi.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

namespace tenspect {

/// The file that minizip reads or writes. Exceptions cannot cross its C code, so the first one
/// is held until `rethrow_failure`.
class ZipStream {
 public:
  ZipStream() = default;
  ZipStream(const ZipStream&) = delete;
  ZipStream(ZipStream&&) = delete;
  ZipStream& operator=(const ZipStream&) = delete;
  ZipStream& operator=(ZipStream&&) = delete;
  virtual ~ZipStream() = default;

  [[nodiscard]] zlib_filefunc64_def callbacks();
  void rethrow_failure() const;

 private:
  [[nodiscard]] virtual std::int64_t size_bytes() const = 0;
  /// These return how many bytes they moved.
  virtual std::size_t read(std::int64_t /*offset_bytes*/, std::span<std::byte> /*out*/) {
    return 0;
  }
  virtual std::size_t write(std::int64_t /*offset_bytes*/, std::span<const std::byte> /*bytes*/) {
    return 0;
  }

  template <class Move>
  uLong transfer(const Move& move) noexcept;
  long seek(std::uint64_t offset_bytes, int origin);

  std::int64_t position_bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace tenspect
