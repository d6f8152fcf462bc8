#include "io/codecs/zip_reader.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/codecs/crc.hpp"
#include "io/codecs/inflate.hpp"
#include "io/codecs/utf16.hpp"
#include "io/opening_plan.hpp"
#include "io/source_reader.hpp"

namespace tenspect {
namespace {

/// The part of a zip record that has a fixed size, and the offsets of its fields.
struct ZipLocalHeader {
  static constexpr std::string_view kMagic = "PK\x03\x04";
  static constexpr std::int64_t kNameLength = 26, kExtraLength = 28, kSize = 30;
};
struct ZipEntry {
  static constexpr std::string_view kMagic = "PK\x01\x02";
  static constexpr std::int64_t kFlags = 8, kMethod = 10, kCrc = 16, kSavedBytes = 20, kBytes = 24,
                                kNameLength = 28, kExtraLength = 30, kCommentLength = 32,
                                kHeaderOffset = 42, kSize = 46;
};
struct ZipEnd {
  static constexpr std::string_view kMagic = "PK\x05\x06";
  static constexpr std::int64_t kCount = 10, kDirectoryBytes = 12, kDirectoryOffset = 16,
                                kCommentLength = 20, kSize = 22;
};
struct Zip64End {
  static constexpr std::string_view kMagic = "PK\x06\x06";
  static constexpr std::int64_t kCount = 32, kDirectoryBytes = 40, kDirectoryOffset = 48;
  /// With the locator, which lies between it and the plain end record.
  static constexpr std::int64_t kSize = 56 + 20;
};

constexpr std::int64_t kZip64Id = 1;
constexpr std::int64_t kUnicodeNameId = 0x7075;
constexpr std::int64_t kUnicodeCommentId = 0x6375;

constexpr std::int64_t kZipMax16 = 0xffff;
constexpr std::int64_t kZipMax32 = 0xffffffff;

std::int64_t zip_u16(std::string_view record, std::int64_t at) {
  return load<std::uint16_t>(&record[at]);
}
std::int64_t zip_u32(std::string_view record, std::int64_t at) {
  return load<std::uint32_t>(&record[at]);
}
std::int64_t zip_u64(std::string_view record, std::int64_t at) {
  return checked_signed(load<std::uint64_t>(&record[at]));
}

[[noreturn]] void fail_damaged_zip(std::string_view cause) {
  fail("the zip file is damaged: {}; copy or download it again", cause);
}

/// The offset of the last end record that lies before `limit_bytes`, and near it.
std::optional<std::int64_t> find_zip_end(const Source& source, std::int64_t limit_bytes) {
  // Only a comment should follow it, and few archives have one.
  for (const std::int64_t comment_bytes : {std::int64_t{0}, kZipMax16}) {
    const std::int64_t start =
        std::max<std::int64_t>(limit_bytes - ZipEnd::kSize - comment_bytes, 0);
    const std::string tail = source.read_string(start, limit_bytes - start);
    if (std::ssize(tail) < ZipEnd::kSize) {
      break;
    }
    if (const std::size_t at = tail.rfind(ZipEnd::kMagic, tail.size() - ZipEnd::kSize);
        at != std::string::npos) {
      return start + static_cast<std::int64_t>(at);
    }
  }
  return std::nullopt;
}

struct ZipDirectory {
  std::int64_t count;
  std::int64_t offset_bytes;
  std::int64_t size_bytes;
  /// Where the archive's offsets count from: its own start for PyTorch, the file's for Python.
  std::int64_t base_bytes = 0;
  /// Past the end record and its comment.
  std::int64_t archive_end_bytes = 0;
};

ZipDirectory read_zip_end(const Source& source, std::int64_t end_offset) {
  const std::string end = source.read_string(end_offset, ZipEnd::kSize);
  const std::int64_t archive_end =
      end_offset + ZipEnd::kSize + zip_u16(end, ZipEnd::kCommentLength);
  ZipDirectory directory{zip_u16(end, ZipEnd::kCount), zip_u32(end, ZipEnd::kDirectoryOffset),
                         zip_u32(end, ZipEnd::kDirectoryBytes)};
  if (end_offset >= Zip64End::kSize) {
    const std::string end64 = source.read_string(end_offset - Zip64End::kSize, Zip64End::kSize);
    if (end64.starts_with(Zip64End::kMagic)) {
      end_offset -= Zip64End::kSize;
      directory = {zip_u64(end64, Zip64End::kCount), zip_u64(end64, Zip64End::kDirectoryOffset),
                   zip_u64(end64, Zip64End::kDirectoryBytes)};
    }
  }
  if (directory.offset_bytes > end_offset - directory.size_bytes) {
    fail_damaged_zip(
        fmt::format("its directory should end at byte {}, and is said to take {} from byte {}",
                    count_text(end_offset), count_text(directory.size_bytes),
                    count_text(directory.offset_bytes)));
  }
  directory.base_bytes = end_offset - directory.size_bytes - directory.offset_bytes;
  directory.archive_end_bytes = archive_end;
  return directory;
}

/// The body of the extra field with this id; empty if there is none.
std::string_view zip_extra_field(std::string_view extra, std::int64_t id) {
  while (extra.size() >= 4) {
    const std::string_view body = extra.substr(4, zip_u16(extra, 2));
    if (zip_u16(extra, 0) == id) {
      return body;
    }
    extra.remove_prefix(4 + body.size());
  }
  return {};
}

/// Info-ZIP's UTF-8 spelling of a name or a comment. The field has a version byte and the CRC of
/// `plain`, by which a tool that changes only the plain text voids it.
std::optional<std::string> zip_unicode_text(std::string_view extra, std::int64_t id,
                                            std::string_view plain) {
  constexpr std::size_t kTextOffset = 5;
  const std::string_view field = zip_extra_field(extra, id);
  if (field.size() <= kTextOffset || field[0] != 1 ||
      zip_u32(field, 1) != crc32_of(bytes_of(plain))) {
    return std::nullopt;
  }
  return std::string(field.substr(kTextOffset));
}

/// The numbers of an entry that do not fit 32 bits, which follow one another in an extra field.
class Zip64Numbers {
 public:
  explicit Zip64Numbers(std::string_view extra) : rest_(zip_extra_field(extra, kZip64Id)) {}

  std::int64_t widen(std::int64_t number) {
    if (number != kZipMax32) {
      return number;
    }
    if (rest_.size() < 8) {
      fail_damaged_zip("an entry lacks its zip64 field");
    }
    const std::int64_t wide = zip_u64(rest_, 0);
    rest_.remove_prefix(8);
    return wide;
  }

 private:
  std::string_view rest_;
};

ZipCoding zip_coding_of(std::string_view entry) {
  constexpr std::int64_t kEncryptedFlag = 1;
  if ((zip_u16(entry, ZipEntry::kFlags) & kEncryptedFlag) != 0) {
    return ZipCoding::Encrypted;
  }
  switch (zip_u16(entry, ZipEntry::kMethod)) {
    case 0:
      return ZipCoding::Stored;
    case 8:
      return ZipCoding::Deflated;
    default:
      return ZipCoding::OtherMethod;
  }
}

/// A member's own header, at which `headers` stands, has the only true length of what comes before
/// its data.
std::int64_t zip_data_offset(SourceReader& headers, std::int64_t header_offset,
                             const std::string& name) {
  const std::string header = headers.read_string(ZipLocalHeader::kSize);
  if (!header.starts_with(ZipLocalHeader::kMagic) ||
      zip_u16(header, ZipLocalHeader::kNameLength) != std::ssize(name) ||
      headers.read_string(std::ssize(name)) != name) {
    fail_damaged_zip(fmt::format("member '{}' is not at byte {}, where its entry says",
                                 printable(excerpt(name)), count_text(header_offset)));
  }
  return header_offset + ZipLocalHeader::kSize + std::ssize(name) +
         zip_u16(header, ZipLocalHeader::kExtraLength);
}

/// A member of a remote archive, whose own header is read only when its data is. Else a listing
/// would take a request for each member.
class UnlocatedMember final : public Source {
 public:
  UnlocatedMember(SourcePtr archive, std::int64_t header_offset, std::string name,
                  std::int64_t size_bytes)
      : header_{std::move(archive), header_offset, ZipLocalHeader::kSize + std::ssize(name)},
        name_(std::move(name)),
        size_bytes_(size_bytes) {
    header_.source->require_range(header_offset, checked_add(header_.size_bytes, size_bytes));
  }

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    // PyTorch aligns data to 64 bytes by an extra field, and zip64's takes 28 more.
    constexpr std::int64_t kUsualExtraBytes = 128;
    const ByteRange data{header_.source, header_.offset_bytes + header_.size_bytes,
                         size_bytes_ + kUsualExtraBytes};
    header_.prefetch(plan);
    data.prefetch(offset_bytes, std::min(size_bytes, size_bytes_) + kUsualExtraBytes, plan);
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    if (data_offset_ < 0) {
      // The window keeps the reader from reading ahead.
      SourceReader header(window_source(header_));
      data_offset_ = zip_data_offset(header, header_.offset_bytes, name_);
    }
    header_.source->read(data_offset_ + offset_bytes, out);
  }

  ByteRange header_;
  std::string name_;
  std::int64_t size_bytes_;
  mutable std::atomic<std::int64_t> data_offset_{-1};
};

enum class ZipPlace : std::uint8_t { Local, Remote };

/// Lowers `start_bytes` to the offset of the member's own header.
ZipMember read_zip_entry(SourceReader& entries, SourceReader& headers, ZipPlace place,
                         std::int64_t base_bytes, std::int64_t& start_bytes) {
  const std::string entry = entries.read_string(ZipEntry::kSize);
  if (!entry.starts_with(ZipEntry::kMagic)) {
    fail_damaged_zip(fmt::format("its directory has no entry at byte {}",
                                 count_text(entries.position_bytes() - ZipEntry::kSize)));
  }
  ZipMember member;
  member.name = entries.read_string(zip_u16(entry, ZipEntry::kNameLength));
  const std::string extra = entries.read_string(zip_u16(entry, ZipEntry::kExtraLength));
  member.comment = entries.read_string(zip_u16(entry, ZipEntry::kCommentLength));
  member.comment =
      zip_unicode_text(extra, kUnicodeCommentId, member.comment).value_or(member.comment);
  member.crc = load<std::uint32_t>(&entry[ZipEntry::kCrc]);
  member.coding = zip_coding_of(entry);

  Zip64Numbers zip64(extra);
  member.size_bytes = zip64.widen(zip_u32(entry, ZipEntry::kBytes));
  const std::int64_t saved_bytes = zip64.widen(zip_u32(entry, ZipEntry::kSavedBytes));
  const std::int64_t header_offset =
      checked_add(base_bytes, zip64.widen(zip_u32(entry, ZipEntry::kHeaderOffset)));
  start_bytes = std::min(start_bytes, header_offset);
  if (member.coding == ZipCoding::Stored && saved_bytes != member.size_bytes) {
    fail_damaged_zip(fmt::format("member '{}' is not compressed, yet has sizes {} and {}",
                                 printable(excerpt(member.name)), count_text(saved_bytes),
                                 count_text(member.size_bytes)));
  }
  if (place == ZipPlace::Remote) {
    member.saved = whole(std::make_shared<UnlocatedMember>(headers.source(), header_offset,
                                                           member.name, saved_bytes));
  } else {
    headers.seek(header_offset);
    member.saved = {headers.source(), zip_data_offset(headers, header_offset, member.name),
                    saved_bytes};
    headers.source()->require_range(member.saved.offset_bytes, saved_bytes);
  }
  constexpr std::int64_t kUtf8Flag = 0x800;
  if (std::optional<std::string> name = zip_unicode_text(extra, kUnicodeNameId, member.name)) {
    member.name = std::move(*name);
  } else if ((zip_u16(entry, ZipEntry::kFlags) & kUtf8Flag) == 0) {
    member.name = cp437_as_utf8(std::move(member.name));
  }
  return member;
}

/// Adds the archive to `listing`, and returns the offset of its first byte.
std::int64_t read_zip_directory(const SourcePtr& source, const ZipDirectory& directory,
                                ZipListing& listing) {
  const std::int64_t directory_offset = directory.base_bytes + directory.offset_bytes;
  ReadPlan reads;
  source->prefetch(directory_offset, directory.size_bytes, reads);
  const ZipPlace place = is_remote(*source) ? ZipPlace::Remote : ZipPlace::Local;
  SourceReader entries(source, directory_offset);
  SourceReader headers(source);
  std::vector<ZipMember>& members = listing.archives.emplace_back();
  std::int64_t count = 0;
  std::int64_t start_bytes = directory_offset;
  std::int64_t taken_bytes = 0;
  while (entries.position_bytes() < directory_offset + directory.size_bytes) {
    require_within(kTensorCountLimit, ++count);
    ZipMember member = read_zip_entry(entries, headers, place, directory.base_bytes, start_bytes);
    taken_bytes = checked_add(taken_bytes, member.saved.size_bytes);
    if (!member.name.ends_with('/')) {
      members.push_back(std::move(member));
    }
  }
  // Members that overlap would let a small file stand for any amount of work.
  if (taken_bytes > directory_offset - start_bytes) {
    fail_damaged_zip(fmt::format("its members overlap, taking {} of {}", count_text(taken_bytes),
                                 count_text(directory_offset - start_bytes, "byte")));
  }
  // Without zip64, a count that does not fit 16 bits stays at their maximum.
  if (count != directory.count && std::min(count, kZipMax16) != directory.count) {
    fail_damaged_zip(fmt::format("its directory lists {}, and should list {}",
                                 count_text(count, "member"), count_text(directory.count)));
  }
  return start_bytes;
}

}  // namespace

bool is_zip(std::string_view head) {
  // An archive without members is its end record alone.
  return head.starts_with(ZipLocalHeader::kMagic) || head.starts_with(ZipEnd::kMagic);
}

std::string_view first_zip_name(std::string_view head) {
  if (!head.starts_with(ZipLocalHeader::kMagic) || std::ssize(head) < ZipLocalHeader::kSize) {
    return {};
  }
  return head.substr(ZipLocalHeader::kSize, zip_u16(head, ZipLocalHeader::kNameLength));
}

ZipListing list_zip(const SourcePtr& source) {
  ZipListing listing;
  // Each archive is found by its end, so the last comes first.
  std::int64_t start_bytes = source->size_bytes();
  bool follows_another = true;
  while (const std::optional<std::int64_t> end_offset = find_zip_end(*source, start_bytes)) {
    const ZipDirectory directory = read_zip_end(*source, *end_offset);
    listing.unlisted_bytes += std::max<std::int64_t>(start_bytes - directory.archive_end_bytes, 0);
    start_bytes = read_zip_directory(source, directory, listing);
    follows_another = directory.base_bytes > 0;
  }
  if (follows_another) {
    fail(
        "the file is cut off or damaged: it starts as a zip file, whose first {} end in no "
        "directory; copy or download it again",
        count_text(start_bytes, "byte"));
  }
  listing.unlisted_bytes += start_bytes;
  std::reverse(listing.archives.begin(), listing.archives.end());
  return listing;
}

SourcePtr source_of(const ZipMember& member) {
  if (member.coding == ZipCoding::Stored) {
    return crc_checked_source(member.saved, member.crc);
  }
  if (member.coding == ZipCoding::Deflated) {
    return inflating_source({member.saved, member.size_bytes, member.crc});
  }
  fail(
      ErrorKind::Unsupported, "zip member '{}' is {}; unzip it first",
      printable(excerpt(member.name)),
      member.coding == ZipCoding::Encrypted ? "encrypted" : "compressed otherwise than by deflate");
}

}  // namespace tenspect
