#include "io/codecs/inflate.hpp"

#include <atomic>

#include "base/limits.hpp"
#include "io/codecs/codec.hpp"
#include "io/codecs/zip_reader.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "support/zips.hpp"

namespace tenspect::test {
namespace {

/// Counts the compressed bytes that are read, which measures the work of inflating.
class MeteredSource final : public Source {
 public:
  explicit MeteredSource(ByteRange range) : source_(window_source(std::move(range))) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return source_->size_bytes(); }
  [[nodiscard]] double passes() const {
    return static_cast<double>(read_bytes_) / static_cast<double>(size_bytes());
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    read_bytes_ += std::ssize(out);
    source_->read(offset_bytes, out);
  }

  SourcePtr source_;
  mutable std::atomic<std::int64_t> read_bytes_ = 0;
};

/// 13 MiB, enough for three bookmarks, in which every KiB is different.
class LongDeflatedMember {
 public:
  static constexpr std::int64_t kBytes = 13 * kMiB;

  [[nodiscard]] bool reads_right(std::int64_t offset_bytes, std::int64_t size_bytes) const {
    return source_->read_string(offset_bytes, size_bytes) ==
           content().substr(offset_bytes, size_bytes);
  }
  [[nodiscard]] double passes() const { return compressed_->passes(); }

 private:
  static const std::string& content() {
    static const std::string bytes = [] {
      Random random(1);
      std::string text;
      while (std::ssize(text) < kBytes) {
        for (int i = 0; i < 16; ++i) {
          text += little_endian_bytes(random.bits(), 8);
        }
        text.append(kKiB - 128, ' ');
      }
      return text;
    }();
    return bytes;
  }

  static const ZipMember& member() {
    static const ZipMember only =
        list_zip(memory_source(zip_bytes({{"a", content(), ZipMethod::Deflated}}))).archives[0][0];
    return only;
  }

  std::shared_ptr<MeteredSource> compressed_ = std::make_shared<MeteredSource>(member().saved);
  SourcePtr source_ = inflating_source({whole(compressed_), kBytes, member().crc});
};

std::string gunzipped_text(std::string bytes) {
  const SourcePtr source = decompressed(Codec::Gzip, memory_source(std::move(bytes)));
  return source->read_string(0, source->size_bytes());
}

std::string gunzip_error_of(const std::string& bytes) {
  return error_of([&] { static_cast<void>(gunzipped_text(bytes)); });
}

TEST_CASE("the head of a deflated member is read without inflating the rest", "[inflate]") {
  const LongDeflatedMember member;
  CHECK(member.reads_right(0, 128));
  CHECK(member.passes() < 0.01);
}

TEST_CASE("a pass inflates a member once, and a look back costs little more", "[inflate]") {
  const LongDeflatedMember member;
  for (std::int64_t at = 0; at < LongDeflatedMember::kBytes; at += kMiB) {
    CHECK(member.reads_right(at, kMiB));
  }
  CHECK(member.passes() == 1);
  CHECK(member.reads_right(LongDeflatedMember::kBytes - 100, 100));
  CHECK(member.passes() < 1.2);
}

TEST_CASE("reads in any order inflate a member only a few times", "[inflate]") {
  const LongDeflatedMember member;
  Random random(2);
  for (int i = 0; i < 200; ++i) {
    CHECK(member.reads_right(random.between(0, LongDeflatedMember::kBytes - 999), 999));
  }
  CHECK(member.passes() < 4);
}

TEST_CASE("a deflated member past the limit is refused unread", "[inflate]") {
  CHECK(error_of([] {
          static_cast<void>(inflating_source({whole(memory_source("x")), 2048 * kGiB, 0}));
        }) == Containing{"limit on inflated size in bytes of a zip member"});
}

TEST_CASE("gzip members in a row are joined, and zeros between and after them ignored",
          "[inflate]") {
  CHECK(gunzipped_text(gzip_bytes("ab") + std::string(5000, '\0') + gzip_bytes("") +
                       gzip_bytes("c") + std::string(9, '\0')) == "abc");
}

TEST_CASE("a gzip file that is cut off says so at any length", "[inflate]") {
  const std::string bytes = gzip_bytes("some text");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(gunzip_error_of(bytes.substr(0, size)) == Containing{"cut off"});
  }
}

TEST_CASE("a gzip file with the wrong CRC is refused", "[inflate]") {
  std::string bytes = gzip_bytes("some text");
  ++bytes[bytes.size() - 8];
  CHECK(gunzip_error_of(bytes) == Containing{"damaged"});
}

TEST_CASE("a small gzip file may not inflate to a large one", "[inflate]") {
  const std::string mebibyte = gzip_bytes(std::string(kMiB, '\0'));
  std::string bytes;
  for (int i = 0; i < 150; ++i) {
    bytes += mebibyte;
  }
  CHECK(gunzip_error_of(bytes) == Containing{"limit on inflated size"});
}

}  // namespace
}  // namespace tenspect::test
