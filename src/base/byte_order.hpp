#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace tenspect {

static_assert(std::endian::native == std::endian::little, "tenspect needs a little-endian host");

enum class ByteOrder : std::uint8_t { Little, Big };

/// Reads a number from memory of any alignment.
template <class T>
[[nodiscard]] T load(const void* bytes, ByteOrder order = ByteOrder::Little) {
  std::array<std::byte, sizeof(T)> copy{};
  std::memcpy(copy.data(), bytes, sizeof(T));
  if (order == ByteOrder::Big) {
    std::reverse(copy.begin(), copy.end());
  }
  return std::bit_cast<T>(copy);
}

/// Writes a number, little-endian, to memory of any alignment.
template <class T>
void store(void* bytes, T value) {
  std::memcpy(bytes, &value, sizeof(T));
}

[[nodiscard]] inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

[[nodiscard]] inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace tenspect
