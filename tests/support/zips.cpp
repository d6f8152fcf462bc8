#include "support/zips.hpp"

#include <zlib.h>

#include <algorithm>
#include <stdexcept>

namespace tenspect::test {
namespace {

std::string compressed_by_zlib(std::string_view content, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, content.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(content.data()));
  stream.avail_in = static_cast<uInt>(content.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  const int status = deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) {
    throw std::runtime_error("cannot deflate");
  }
  return out;
}

std::string zip_end_records(std::size_t count, std::size_t offset, std::size_t size,
                            bool is_zip64) {
  const auto number = little_endian_bytes;
  std::string end;
  if (is_zip64) {
    end = "PK\x06\x06" + number(44, 8) + number(45, 2) + number(45, 2) + number(0, 8) +
          number(count, 8) + number(count, 8) + number(size, 8) + number(offset, 8) + "PK\x06\x07" +
          number(0, 4) + number(offset + size, 8) + number(1, 4);
  }
  const std::string short_count = number(std::min<std::size_t>(count, 0xffff), 2);
  return end + "PK\x05\x06" + number(0, 4) + short_count + short_count + number(size, 4) +
         number(is_zip64 ? 0xffffffff : offset, 4) + number(0, 2);
}

}  // namespace

std::string little_endian_bytes(std::uint64_t number, std::size_t size_bytes) {
  std::string bytes;
  for (; bytes.size() < size_bytes; number >>= 8U) {
    bytes += static_cast<char>(number & 0xffU);
  }
  return bytes;
}

std::string raw_deflate_bytes(std::string_view content) {
  return compressed_by_zlib(content, -MAX_WBITS);
}

std::string gzip_bytes(std::string_view content) {
  return compressed_by_zlib(content, MAX_WBITS + 16);
}

std::string zip_bytes(const std::vector<ZipItem>& items, ZipRecords records) {
  const auto number = little_endian_bytes;
  const bool is_zip64 = records == ZipRecords::Zip64;
  const auto narrow = [&](std::size_t value) { return number(is_zip64 ? 0xffffffff : value, 4); };
  std::string members;
  std::string directory;
  for (const ZipItem& item : items) {
    const std::string saved =
        item.method == ZipMethod::Stored ? item.content : raw_deflate_bytes(item.content);
    const uLong crc =
        crc32_z(0, reinterpret_cast<const Bytef*>(item.content.data()), item.content.size());
    // The zip64 field lies between two others.
    const std::string other = "UT" + number(1, 2) + "x";
    const std::string zip64 = number(1, 2) + number(24, 2) + number(item.content.size(), 8) +
                              number(saved.size(), 8) + number(members.size(), 8);
    const std::string extra = is_zip64 ? std::string(other).append(zip64).append(other) : "";
    const std::string fields = number(45, 2) + number(0, 2) +
                               number(static_cast<std::uint64_t>(item.method), 2) + number(0, 4) +
                               number(crc, 4) + narrow(saved.size()) + narrow(item.content.size()) +
                               number(item.name.size(), 2) + number(extra.size(), 2);
    directory.append("PK\x01\x02" + number(45, 2)).append(fields).append(10, '\0');
    directory.append(narrow(members.size())).append(item.name).append(extra);
    members.append("PK\x03\x04").append(fields).append(item.name).append(extra).append(saved);
  }
  return members + directory +
         zip_end_records(items.size(), members.size(), directory.size(), is_zip64);
}

}  // namespace tenspect::test
