#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect::test {

/// `number` in `size_bytes`, little-endian.
[[nodiscard]] std::string little_endian_bytes(std::uint64_t number, std::size_t size_bytes);

[[nodiscard]] std::string raw_deflate_bytes(std::string_view content);
[[nodiscard]] std::string gzip_bytes(std::string_view content);

enum class ZipMethod : std::uint8_t { Stored = 0, Deflated = 8 };
/// With `Zip64`, every size and offset is in the fields that large archives need.
enum class ZipRecords : std::uint8_t { Plain, Zip64 };

struct ZipItem {
  std::string name;
  std::string content;
  ZipMethod method = ZipMethod::Stored;
};

[[nodiscard]] std::string zip_bytes(const std::vector<ZipItem>& items,
                                    ZipRecords records = ZipRecords::Plain);

}  // namespace tenspect::test
