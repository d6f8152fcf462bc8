#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace tenspect {

/// Throws an `Error` such as "cannot write: No space left on device", from `errno`.
[[noreturn]] void fail_system(std::string_view action);

/// Owns a POSIX file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }
  [[nodiscard]] int number() const noexcept { return number_; }

  /// Fills `out`, or throws `Error`.
  void read_at(std::int64_t offset_bytes, std::span<std::byte> out) const;
  /// Writes all of `bytes`, or throws `Error`.
  void write_at(std::int64_t offset_bytes, std::span<const std::byte> bytes) const;

 private:
  int number_ = -1;
};

}  // namespace tenspect
