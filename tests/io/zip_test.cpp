#include <algorithm>

#include "base/byte_order.hpp"
#include "base/limits.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/codecs/zip_writer.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "support/zips.hpp"

namespace tenspect::test {
namespace {

std::vector<ZipMember> members_of_zip(std::string bytes) {
  return list_zip(memory_source(std::move(bytes))).archives.at(0);
}

std::string zip_member_text(const ZipMember& member) {
  return source_of(member)->read_string(0, member.size_bytes);
}

/// Of listing the archive and reading every member.
std::string zip_error_of(const std::string& bytes) {
  return error_of([&] {
    for (const ZipMember& member : members_of_zip(bytes)) {
      static_cast<void>(zip_member_text(member));
    }
  });
}

std::string sample_zip(ZipMethod method = ZipMethod::Stored,
                       ZipRecords records = ZipRecords::Plain) {
  return zip_bytes({{"first", std::string(100, 'a'), method}, {"second", "bc", method}}, records);
}

constexpr std::string_view kEntryMagic = "PK\x01\x02";
constexpr std::string_view kEndMagic = "PK\x05\x06";

/// Changes a field of the first record that starts with `magic`.
std::string with_zip_field(std::string bytes, std::string_view magic, std::size_t offset,
                           std::size_t size_bytes, std::uint64_t value) {
  return bytes.replace(bytes.find(magic) + offset, size_bytes,
                       little_endian_bytes(value, size_bytes));
}

/// `bytes` with a hole of zeros that takes no memory.
class SourceWithHole final : public Source {
 public:
  SourceWithHole(std::string bytes, std::int64_t start, std::int64_t hole_bytes)
      : bytes_(std::move(bytes)), start_(start), hole_bytes_(hole_bytes) {}

  [[nodiscard]] std::int64_t size_bytes() const override {
    return std::ssize(bytes_) + hole_bytes_;
  }

 private:
  void read_checked(std::int64_t at, std::span<std::byte> out) const override {
    for (std::byte& byte : out) {
      const bool is_after = at >= start_ + hole_bytes_;
      byte = is_after || at < start_ ? bytes_of(bytes_)[is_after ? at - hole_bytes_ : at]
                                     : std::byte{};
      ++at;
    }
  }

  std::string bytes_;
  std::int64_t start_;
  std::int64_t hole_bytes_;
};

TEST_CASE("zip members read the same stored or deflated, with or without zip64", "[zip]") {
  const auto method = GENERATE(ZipMethod::Stored, ZipMethod::Deflated);
  const auto records = GENERATE(ZipRecords::Plain, ZipRecords::Zip64);
  const std::vector<ZipMember> members = members_of_zip(sample_zip(method, records));
  REQUIRE(members.size() == 2);
  CHECK(members[0].name == "first");
  CHECK(zip_member_text(members[0]) == std::string(100, 'a'));
  CHECK(zip_member_text(members[1]) == "bc");
}

TEST_CASE("a zip member may be larger than 4 GiB, and another lie beyond it", "[zip]") {
  constexpr std::int64_t kHoleBytes = 5 * kGiB;
  std::string bytes = zip_bytes({{"a", "<>"}, {"b", "end"}}, ZipRecords::Zip64);
  const auto grow = [&](std::size_t at) {
    store(&bytes[at], load<std::int64_t>(&bytes[at]) + kHoleBytes);
  };
  constexpr std::size_t kNumbers = 46 + 1 + 5 + 4;  // Entry, name, another field, id and length.
  grow(bytes.find(kEntryMagic) + kNumbers);
  grow(bytes.find(kEntryMagic) + kNumbers + 8);
  grow(bytes.rfind(kEntryMagic) + kNumbers + 16);
  grow(bytes.find("PK\x06\x06") + 48);
  const auto start = static_cast<std::int64_t>(bytes.find("<>") + 1);

  const auto members =
      list_zip(std::make_shared<SourceWithHole>(bytes, start, kHoleBytes)).archives.at(0);
  REQUIRE(members.size() == 2);
  CHECK(members[0].size_bytes == kHoleBytes + 2);
  CHECK(source_of(members[0])->read_string(kHoleBytes + 1, 1) == ">");
  CHECK(zip_member_text(members[1]) == "end");
}

TEST_CASE("a zip file may have more members than 16 bits count", "[zip]") {
  const std::string one = zip_bytes({{"a", ""}});
  const std::size_t start = one.find(kEntryMagic);
  const std::size_t entry_bytes = one.find(kEndMagic) - start;
  std::string bytes = one.substr(0, start);
  for (int i = 0; i < 65'537; ++i) {
    bytes.append(one, start, entry_bytes);
  }
  bytes = with_zip_field(bytes + one.substr(start + entry_bytes), kEndMagic, 10, 2, 0xffff);
  CHECK(members_of_zip(with_zip_field(bytes, kEndMagic, 12, 4, 65'537 * entry_bytes)).size() ==
        65'537);
}

TEST_CASE("folders and a comment in a zip file are passed over", "[zip]") {
  const std::string bytes = zip_bytes({{"folder/", ""}, {"folder/a", "x"}});
  const auto members = members_of_zip(with_zip_field(bytes, kEndMagic, 20, 2, 5) + "hello");
  REQUIRE(members.size() == 1);
  CHECK(members[0].name == "folder/a");
}

TEST_CASE("a zip file that is cut off says so at any length", "[zip]") {
  const std::string bytes = sample_zip();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(zip_error_of(bytes.substr(0, size)) == Containing{"cut off"});
  }
}

TEST_CASE("zip files in a row are all listed, and the bytes between them counted", "[zip]") {
  const auto records = GENERATE(ZipRecords::Plain, ZipRecords::Zip64);
  const ZipListing listing = list_zip(memory_source(zip_bytes({{"a", "one"}}, records) + "gap" +
                                                    zip_bytes({{"a", "two"}}, records) + "tail"));
  REQUIRE(listing.archives.size() == 2);
  CHECK(zip_member_text(listing.archives[0].at(0)) == "one");
  CHECK(zip_member_text(listing.archives[1].at(0)) == "two");
  CHECK(listing.unlisted_bytes == 7);
}

TEST_CASE("a zip file cut off after a zip file inside it is not taken for that one", "[zip]") {
  const std::string bytes = zip_bytes({{"inner.zip", sample_zip()}});
  CHECK(zip_error_of(bytes.substr(0, bytes.rfind(kEntryMagic))) == Containing{"cut off"});
}

TEST_CASE("a zip member's name is CP437 unless it is flagged as UTF-8", "[zip]") {
  const std::string bytes = zip_bytes({{"\xc3\xa9", ""}});
  CHECK(members_of_zip(with_zip_field(bytes, kEntryMagic, 8, 2, 0)).at(0).name == "├⌐");
  CHECK(members_of_zip(with_zip_field(bytes, kEntryMagic, 8, 2, 0x800)).at(0).name == "é");
}

TEST_CASE("Info-ZIP's UTF-8 name holds while the plain name is unchanged", "[zip]") {
  const auto name_with_crc = [](std::uint32_t crc) {
    const std::string field =
        "up" + little_endian_bytes(7, 2) + "\x01" + little_endian_bytes(crc, 4) + "é";
    std::string bytes = zip_bytes({{"a", ""}});
    bytes.insert(bytes.find(kEndMagic), field);
    bytes = with_zip_field(bytes, kEntryMagic, 30, 2, field.size());
    return members_of_zip(with_zip_field(bytes, kEndMagic, 12, 4, 47 + field.size())).at(0).name;
  };
  CHECK(name_with_crc(0xe8b7be43) == "é");  // The CRC of "a".
  CHECK(name_with_crc(0) == "a");
}

TEST_CASE("an encrypted zip member is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 8, 2, 1)) ==
        Containing{"'first' is encrypted"});
}

TEST_CASE("a zip member compressed by bzip2 is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 10, 2, 12)) ==
        Containing{"compressed otherwise than by deflate"});
}

TEST_CASE("a zip entry without its magic is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 0, 1, 0)) ==
        Containing{"no entry at byte 173"});
}

TEST_CASE("a zip entry that points beside its member is refused", "[zip]") {
  const std::uint64_t offset = GENERATE(1, 135);  // The second is the other member's.
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 42, 4, offset)) ==
        Containing{"'first' is not at byte"});
}

TEST_CASE("a zip entry that lacks its zip64 field is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 24, 4, 0xffffffff)) ==
        Containing{"lacks its zip64 field"});
}

TEST_CASE("a stored zip member with two sizes is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 24, 4, 99)) ==
        Containing{"sizes 100 and 99"});
}

TEST_CASE("a zip entry that swallows the next is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(), kEntryMagic, 32, 2, 46 + 6)) ==
        Containing{"lists 1 member, and should list 2"});
}

TEST_CASE("a zip member that runs past the file is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(ZipMethod::Deflated), kEntryMagic, 20, 4, 9999)) ==
        Containing{"needs 9,999 bytes"});
}

TEST_CASE("zip members that overlap are refused", "[zip]") {
  const std::string bytes = sample_zip(ZipMethod::Deflated);
  CHECK(zip_error_of(with_zip_field(bytes, kEntryMagic, 20, 4, bytes.find(kEntryMagic))) ==
        Containing{"members overlap"});
}

TEST_CASE("a zip member with the wrong CRC is refused", "[zip]") {
  const auto method = GENERATE(ZipMethod::Stored, ZipMethod::Deflated);
  CHECK(zip_error_of(with_zip_field(sample_zip(method), kEntryMagic, 16, 4, 7)) ==
        Containing{"its entry says 00000007"});
}

TEST_CASE("a deflated member that is shorter than its entry says is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(ZipMethod::Deflated), kEntryMagic, 24, 4, 101)) ==
        Containing{"inflates to 100 bytes, and its entry says 101"});
}

TEST_CASE("a deflated member that is longer than its entry says is refused", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(ZipMethod::Deflated), kEntryMagic, 24, 4, 99)) ==
        Containing{"CRC"});
}

TEST_CASE("a size that no deflate stream could reach is refused unread", "[zip]") {
  CHECK(zip_error_of(with_zip_field(sample_zip(ZipMethod::Deflated), kEntryMagic, 24, 4,
                                    1U << 30U)) == Containing{"cannot inflate to 1,073,741,824"});
}

TEST_CASE("a written zip file holds its members, their comments and their CRCs", "[zip]") {
  const std::vector<ZipItem> items{
      {"small", "abc"}, {"é/large", std::string(600'000, 'x')}, {"empty", ""}};
  const TemporaryFolder folder;
  OutputFile file(folder.path("out.zip"));
  ZipWriter writer(file);
  for (const ZipItem& item : items) {
    writer.begin_member(item.name, "on " + item.name, std::ssize(item.content));
    writer.append(bytes_of(item.content));
  }
  writer.finish();
  file.commit();

  const std::string bytes = read_text(file.path());
  const auto members = members_of_zip(bytes);
  const auto expected = members_of_zip(zip_bytes(items));
  REQUIRE(members.size() == items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    CHECK(members[i].name == items[i].name);
    CHECK(members[i].comment == "on " + items[i].name);
    CHECK((zip_member_text(members[i]) == items[i].content));
    CHECK(members[i].crc == expected[i].crc);
    // The CRC in a member's own header is filled in after its data is written. minizip-ng sets a
    // flag instead, and puts it after the data.
    const std::size_t header = bytes.rfind("PK\x03\x04", members[i].saved.offset_bytes - 30);
    const bool is_after_data = (load<std::uint16_t>(&bytes[header + 6]) & 8U) != 0;
    const std::int64_t data_end = members[i].saved.offset_bytes + members[i].saved.size_bytes;
    CHECK(load<std::uint32_t>(&bytes[is_after_data ? data_end + 4 : header + 14]) ==
          expected[i].crc);
  }
}

TEST_CASE("a written zip file counts more than 65,535 members in a zip64 record", "[zip]") {
  constexpr std::int64_t kCount = 65'537;
  const TemporaryFolder folder;
  OutputFile file(folder.path("out.zip"));
  ZipWriter writer(file);
  for (std::int64_t i = 0; i < kCount; ++i) {
    writer.begin_member("a", "", 0);
  }
  writer.finish();
  file.commit();

  const std::string bytes = read_text(file.path());
  const auto record = load<std::size_t>(&bytes.at(bytes.rfind("PK\x06\x07") + 8));
  CHECK(bytes.substr(record, 4) == "PK\x06\x06");
  CHECK(load<std::int64_t>(&bytes.at(record + 32)) == kCount);
  CHECK(std::ssize(members_of_zip(bytes)) == kCount);
}

}  // namespace
}  // namespace tenspect::test
