#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

// Tensors are read where they lie in an archive, so what matters is each member's offset. libzip
// does not give it, and Debian 12's minizip ignores zip64 fields, which every large checkpoint has.

struct ZipMember {
  std::string name;
  std::string comment;
  /// As they lie in the archive.
  ByteRange saved;
  std::int64_t size_bytes = 0;
  std::uint32_t crc = 0;
  bool is_deflated = false;
};

/// Whether a file that starts with `head` is a zip file.
[[nodiscard]] bool is_zip(std::string_view head);

/// As much of the first member's name as lies in `head`. It needs no directory, so it also tells
/// what a cut-off file was.
[[nodiscard]] std::string_view first_zip_name(std::string_view head);

/// The members that are not folders, in the directory's order. Reads no content.
/// Throws `Error` if the archive is damaged, encrypted, or compressed otherwise than by deflate.
[[nodiscard]] std::vector<ZipMember> list_zip(const SourcePtr& archive);

/// A stored member where it lies, with its CRC unchecked; a deflated one as it is inflated.
[[nodiscard]] ByteRange content_of(const ZipMember& member);
/// `content_of` as a source of its own.
[[nodiscard]] SourcePtr source_of(const ZipMember& member);

}  // namespace tenspect
