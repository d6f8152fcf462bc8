#include "io/zip_reader.hpp"

#include <unzip.h>

#include <algorithm>
#include <memory>

#include "core/byte_order.hpp"
#include "core/checked.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "io/inflate.hpp"
#include "io/zip_stream.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kZipMemberMagic = "PK\x03\x04";
/// An archive without members is its end record alone.
constexpr std::string_view kZipEndMagic = "PK\x05\x06";
constexpr std::int64_t kZipEndBytes = 22;
constexpr std::size_t kZipMaxTextBytes = 0xffff;

/// minizip reads byte by byte, in turn from the directory and from a member's header, so each of
/// the two gets a small page.
class ZipInput final : public ZipStream {
 public:
  explicit ZipInput(const Source& source) : source_(source), size_bytes_(source.size_bytes()) {}

 private:
  struct Page {
    std::int64_t offset_bytes = 0;
    std::string bytes;

    [[nodiscard]] bool holds(std::int64_t offset, std::int64_t size) const {
      return offset >= offset_bytes && offset + size <= offset_bytes + std::ssize(bytes);
    }
  };

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

  std::size_t read(std::int64_t offset_bytes, std::span<std::byte> out) override {
    const std::int64_t left_bytes = size_bytes_ - offset_bytes;
    const std::int64_t count = std::min<std::int64_t>(std::ssize(out), left_bytes);
    if (!recent_.holds(offset_bytes, count)) {
      std::swap(recent_, older_);
    }
    if (!recent_.holds(offset_bytes, count)) {
      const std::int64_t page_bytes = std::min(std::max(count, kKiB), left_bytes);
      recent_ = {offset_bytes, source_.read_string(offset_bytes, page_bytes)};
    }
    std::copy_n(bytes_of(recent_.bytes).begin() + (offset_bytes - recent_.offset_bytes), count,
                out.begin());
    return count;
  }

  const Source& source_;
  std::int64_t size_bytes_;
  Page recent_;
  Page older_;
};

/// Steps through the central directory.
class ZipDirectory {
 public:
  explicit ZipDirectory(const SourcePtr& archive) : archive_(archive), input_(*archive) {
    zlib_filefunc64_def callbacks = input_.callbacks();
    file_.reset(unzOpen2_64("", &callbacks));
    input_.rethrow_failure();
    if (!file_) {
      fail(
          "the file is cut off or damaged: it is a zip file of {} with no directory at its end; "
          "copy or download it again",
          count_text(archive->size_bytes(), "byte"));
    }
    unz_global_info64 totals{};
    require_ok(unzGetGlobalInfo64(file_.get(), &totals));
    count_ = checked_signed(totals.number_entry);
    require_within(kTensorCountLimit, count_);
  }

  /// Moves to the next entry; false after the last.
  bool next() {
    // Some writers leave the count at its 16-bit maximum when there are more.
    const bool may_continue = count_ == 0xffff;
    if (position_ >= count_ && !may_continue) {
      return false;
    }
    const int status =
        position_ == 0 ? unzGoToFirstFile(file_.get()) : unzGoToNextFile(file_.get());
    if (position_ >= count_ && status == UNZ_BADZIPFILE) {
      return false;
    }
    ++position_;
    require_ok(status);
    require_ok(unzGetCurrentFileInfo64(file_.get(), &entry_, name_.data(), name_.size(), nullptr, 0,
                                       comment_.data(), comment_.size()));
    return true;
  }

  [[nodiscard]] std::string_view name() const { return {name_.data(), entry_.size_filename}; }

  [[nodiscard]] ZipMember member() {
    if ((entry_.flag & 1U) != 0) {
      fail("zip member '{}' is encrypted; unzip it first", printable(excerpt(name())));
    }
    const bool is_deflated = entry_.compression_method == Z_DEFLATED;
    if (!is_deflated && entry_.compression_method != 0) {
      fail("zip member '{}' uses compression method {}, and only deflate is read; unzip it first",
           printable(excerpt(name())), entry_.compression_method);
    }
    require_ok(unzOpenCurrentFile2(file_.get(), nullptr, nullptr, /*raw=*/1));
    ByteRange saved{archive_, checked_signed(unzGetCurrentFileZStreamPos64(file_.get())),
                    checked_signed(entry_.compressed_size)};
    require_ok(unzCloseCurrentFile(file_.get()));
    archive_->require_range(saved.offset_bytes, saved.size_bytes);
    if (!is_deflated && entry_.compressed_size != entry_.uncompressed_size) {
      require_ok(UNZ_BADZIPFILE);
    }
    return {std::string(name()),
            comment_.substr(0, entry_.size_file_comment),
            std::move(saved),
            checked_signed(entry_.uncompressed_size),
            static_cast<std::uint32_t>(entry_.crc),
            is_deflated};
  }

 private:
  void require_ok(int status) const {
    input_.rethrow_failure();
    if (status != UNZ_OK) {
      fail("the zip file is damaged at entry {} of {}; copy or download it again",
           count_text(position_), count_text(count_));
    }
  }

  SourcePtr archive_;
  ZipInput input_;
  std::unique_ptr<void, int (*)(unzFile)> file_{nullptr, unzClose};
  std::int64_t count_ = 0;
  std::int64_t position_ = 0;
  unz_file_info64 entry_{};
  std::string name_ = std::string(kZipMaxTextBytes, '\0');
  std::string comment_ = std::string(kZipMaxTextBytes, '\0');
};

}  // namespace

bool is_zip(std::string_view head) {
  return head.starts_with(kZipMemberMagic) || head.starts_with(kZipEndMagic);
}

std::string_view first_zip_name(std::string_view head) {
  constexpr std::size_t kLengthOffset = 26;
  constexpr std::size_t kNameOffset = 30;
  if (!head.starts_with(kZipMemberMagic) || head.size() < kNameOffset) {
    return {};
  }
  return head.substr(kNameOffset, load<std::uint16_t>(&head[kLengthOffset]));
}

std::vector<ZipMember> list_zip(const SourcePtr& archive) {
  std::vector<ZipMember> members;
  if (archive->size_bytes() == kZipEndBytes && archive->read_string(0, 4) == kZipEndMagic) {
    return members;
  }
  std::int64_t saved_bytes = 0;
  for (ZipDirectory directory(archive); directory.next();) {
    if (directory.name().ends_with('/')) {
      continue;
    }
    members.push_back(directory.member());
    // Members that overlap would let a small file stand for any amount of work.
    saved_bytes += members.back().saved.size_bytes;
    if (saved_bytes > archive->size_bytes()) {
      fail("the zip file is damaged: its members overlap, taking {} of its {}",
           count_text(saved_bytes), count_text(archive->size_bytes(), "byte"));
    }
  }
  return members;
}

bool zip_has_name_ending(const SourcePtr& archive, std::string_view ending) {
  try {
    for (ZipDirectory directory(archive); directory.next();) {
      if (directory.name().ends_with(ending)) {
        return true;
      }
    }
    return false;
  } catch (const Error&) {
    return false;
  }
}

ByteRange content_of(const ZipMember& member) {
  return member.is_deflated ? whole(inflating_source({member.saved, member.size_bytes, member.crc}))
                            : member.saved;
}

}  // namespace tenspect
