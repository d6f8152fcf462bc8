#include "io/codecs/checksums.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "base/byte_order.hpp"

namespace tenspect {
namespace {

using CrcTables = std::array<std::array<std::uint32_t, 256>, 8>;

/// For slicing by eight: table `n` gives the CRC of a byte that `n` zeros follow.
constexpr CrcTables kCrc32cTables = [] {
  constexpr std::uint32_t kReflectedPolynomial = 0x82f63b78;
  CrcTables tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) {
        crc = (crc >> 1) ^ ((crc & 1) * kReflectedPolynomial);
      }
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

std::uint32_t crc32c_of(std::span<const std::byte> bytes) {
  std::uint32_t crc = 0xffffffff;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    for (std::size_t i = 0; i < 8; ++i) {
      crc ^= kCrc32cTables[7 - i][(word >> 8 * i) & 0xff];
    }
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ kCrc32cTables[0][(crc ^ static_cast<std::uint32_t>(byte)) & 0xff];
  }
  return ~crc;
}

std::uint32_t adler32_of(std::span<const std::byte> bytes) {
  return libdeflate_adler32(1, bytes.data(), bytes.size());
}

std::uint32_t fletcher32_of(std::span<const std::byte> bytes) {
  // The sums of this many bytes stay far below 2^64.
  constexpr std::size_t kRunBytes = 1 << 20;
  // In ones' complement only a sum of zeros is 0.
  const auto folded = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kRunBytes);
    for (std::size_t at = 0; at < size; at += 2) {
      low += static_cast<std::uint64_t>(bytes[at]) << 8;
      low += at + 1 < size ? static_cast<std::uint64_t>(bytes[at + 1]) : 0;
      high += low;
    }
    low = folded(low);
    high = folded(high);
    bytes = bytes.subspan(size);
  }
  return static_cast<std::uint32_t>(high << 16 | low);
}

}  // namespace tenspect
