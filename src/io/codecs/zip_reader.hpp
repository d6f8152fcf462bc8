#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

// Tensors are read where they lie in an archive, so what matters is each member's offset. libzip
// does not give it, and Debian 12's minizip ignores zip64 fields, which every large checkpoint has.

enum class ZipCoding : std::uint8_t { Stored, Deflated, OtherMethod, Encrypted };

struct ZipMember {
  /// UTF-8, if the archive is sound.
  std::string name;
  std::string comment;
  /// As they lie in the archive.
  ByteRange saved;
  std::int64_t size_bytes = 0;
  std::uint32_t crc = 0;
  ZipCoding coding = ZipCoding::Stored;
};

struct ZipListing {
  /// One for each zip file that was written into the source, first to last. Each has its members
  /// that are not folders, in its directory's order.
  std::vector<std::vector<ZipMember>> archives;
  /// Before the first archive and after the last.
  std::int64_t unlisted_bytes = 0;
};

/// Whether a file that starts with `head` is a zip file.
[[nodiscard]] bool is_zip(std::string_view head);

/// As much of the first member's name as lies in `head`. It needs no directory, so it also tells
/// what a cut-off file was.
[[nodiscard]] std::string_view first_zip_name(std::string_view head);

/// Reads no content. Throws `Error` if an archive is damaged.
[[nodiscard]] ZipListing list_zip(const SourcePtr& source);

/// The member's content, whose CRC is checked once all of it has been read. Throws an `Error` of
/// kind `Unsupported` unless it is stored or deflated.
[[nodiscard]] SourcePtr source_of(const ZipMember& member);

}  // namespace tenspect
