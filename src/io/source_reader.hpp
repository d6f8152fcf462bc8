#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/byte_order.hpp"
#include "io/source.hpp"

namespace tenspect {

/// A buffered cursor for parsing headers. Every call throws the source's "cut off" `Error`
/// rather than pass its end, and checks a size before allocating it.
class SourceReader {
 public:
  explicit SourceReader(SourcePtr source, std::int64_t position_bytes = 0);

  [[nodiscard]] const SourcePtr& source() const noexcept { return source_; }
  [[nodiscard]] std::int64_t position_bytes() const noexcept { return position_bytes_; }
  [[nodiscard]] std::int64_t remaining_bytes() const { return size_bytes_ - position_bytes_; }

  void seek(std::int64_t position_bytes);
  void skip(std::int64_t size_bytes);
  void read(std::span<std::byte> out);
  [[nodiscard]] std::string read_string(std::int64_t size_bytes);

  template <class T>
  [[nodiscard]] T read_number(ByteOrder order = ByteOrder::Little) {
    std::array<std::byte, sizeof(T)> bytes{};
    read(bytes);
    return load<T>(bytes.data(), order);
  }

 private:
  SourcePtr source_;
  std::int64_t size_bytes_;
  std::int64_t position_bytes_ = 0;
  std::string buffer_;
  std::int64_t buffer_start_bytes_ = 0;
};

}  // namespace tenspect
