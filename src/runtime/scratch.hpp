#pragma once

#include <cstddef>
#include <span>

namespace tenspect {

/// Uninitialised, 64-byte aligned working memory. It comes from a pool and goes back there, so a
/// job that asks for a buffer on each tile pays for no allocation and no page fault.
class Scratch {
 public:
  explicit Scratch(std::size_t size_bytes);
  Scratch(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return {data_, size_bytes_}; }

  template <class T>
  [[nodiscard]] std::span<T> as() const noexcept {
    return {reinterpret_cast<T*>(data_), size_bytes_ / sizeof(T)};
  }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_bytes_;
  std::size_t capacity_bytes_ = 0;
};

}  // namespace tenspect
