#include "io/codecs/zip_writer.hpp"

#include <zip.h>

#include <algorithm>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

constexpr Limit kZipNameLimit{"zip member name length in bytes", 0xffff};

template <class T>
void append_zip_number(std::string& record, T number) {
  record.append(text_of(std::as_bytes(std::span(&number, 1))));
}

/// A comment as Info-ZIP's extra field. In its plain place, Debian 12's minizip would write the
/// member's zip64 field after it, where no reader looks.
std::string zip_comment_field(const std::string& comment) {
  std::string field;
  if (!comment.empty()) {
    append_zip_number(field, std::uint16_t{0x6375});
    append_zip_number(field, static_cast<std::uint16_t>(5 + comment.size()));
    field.append({1, 0, 0, 0, 0}).append(comment);  // A version, and the plain comment's CRC.
  }
  return field;
}

}  // namespace

/// The file as minizip sees it. Gathers its small writes, and its corrections of headers that it
/// has just written.
class ZipWriter::Output {
 public:
  explicit Output(OutputFile& file) : file_(file) {}

  [[nodiscard]] zlib_filefunc64_def callbacks() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void* self, const void* /*name*/, int /*mode*/) { return self; };
    table.zclose_file = [](void* /*self*/, void* /*file*/) { return 0; };
    table.zerror_file = [](void* /*self*/, void* /*file*/) { return 0; };
    table.zwrite_file = [](void* self, void* /*file*/, const void* bytes, uLong size) -> uLong {
      return static_cast<Output*>(self)->try_write({static_cast<const std::byte*>(bytes), size});
    };
    table.ztell64_file = [](void* self, void* /*file*/) {
      return static_cast<ZPOS64_T>(static_cast<Output*>(self)->position_bytes_);
    };
    table.zseek64_file = [](void* self, void* /*file*/, ZPOS64_T offset, int origin) {
      static_cast<Output*>(self)->position_bytes_ = static_cast<std::int64_t>(offset);
      return origin == ZLIB_FILEFUNC_SEEK_SET ? 0L : -1L;  // Making an archive needs no other.
    };
    return table;
  }

  void flush() {
    file_.append(pending_);
    pending_.clear();
  }

  /// Past 65,535 members `unzip` needs a zip64 end record, which Debian 12's minizip writes only
  /// past 4 GiB. Call it once the archive is closed.
  void require_zip64_end(std::int64_t member_count) {
    const std::span tail = std::span(pending_).last(kKeptBytes);
    if (text_of(tail).starts_with("PK\x06\x07")) {
      return;
    }
    const std::string end(text_of(tail.last(kEndBytes)));
    pending_.resize(pending_.size() - kEndBytes);
    const std::int64_t offset_bytes = file_.size_bytes() + std::ssize(pending_);
    const std::int64_t directory_offset = load<std::uint32_t>(&end[16]);
    std::string records = "PK\x06\x06";
    append_zip_number(records, std::int64_t{44});    // The size of the rest.
    records.append({45, 3, 45, 0}).append(8, '\0');  // Versions, and disk 0 twice.
    for (const std::int64_t number :
         {member_count, member_count, offset_bytes - directory_offset, directory_offset}) {
      append_zip_number(records, number);
    }
    records.append("PK\x06\x07").append(4, '\0');
    append_zip_number(records, offset_bytes);
    append_zip_number(records, std::uint32_t{1});  // Disks.
    records += end;
    const std::span bytes = bytes_of(records);
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  }

  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  static constexpr std::size_t kEndBytes = 22;
  /// The end record, and the zip64 locator before it.
  static constexpr std::size_t kKeptBytes = kEndBytes + 20;

  /// Exceptions cannot cross minizip's C code, so the first is held until `rethrow_failure`.
  std::size_t try_write(std::span<const std::byte> bytes) noexcept {
    try {
      rethrow_failure();
      write(bytes);
      position_bytes_ += std::ssize(bytes);
      return bytes.size();
    } catch (...) {
      failure_ = std::current_exception();
      return 0;
    }
  }

  void write(std::span<const std::byte> bytes) {
    const std::int64_t pending_offset = position_bytes_ - file_.size_bytes();
    if (pending_offset == std::ssize(pending_)) {
      pending_.insert(pending_.end(), bytes.begin(), bytes.end());
      if (std::ssize(pending_) >= 256 * kKiB) {
        file_.append(std::span(pending_).first(pending_.size() - kKeptBytes));
        pending_.erase(pending_.begin(), pending_.end() - kKeptBytes);
      }
    } else if (pending_offset >= 0) {
      std::copy(bytes.begin(), bytes.end(), pending_.begin() + pending_offset);
    } else {
      flush();
      file_.write_at(position_bytes_, bytes);
    }
  }

  OutputFile& file_;
  /// What follows the end of `file_`.
  std::vector<std::byte> pending_;
  std::int64_t position_bytes_ = 0;
  std::exception_ptr failure_;
};

ZipWriter::ZipWriter(OutputFile& file) : output_(std::make_unique<Output>(file)) {
  zlib_filefunc64_def callbacks = output_->callbacks();
  zip_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &callbacks);
  require_ok(zip_ != nullptr ? ZIP_OK : ZIP_INTERNALERROR);
}

ZipWriter::~ZipWriter() {
  if (zip_ != nullptr) {
    zipClose(zip_, nullptr);
  }
}

void ZipWriter::require_ok(int status) const {
  output_->rethrow_failure();
  if (status != ZIP_OK) {
    fail(ErrorKind::System, "cannot write the zip file: minizip gives error {}", status);
  }
}

void ZipWriter::begin_member(const std::string& name, const std::string& comment,
                             std::int64_t size_bytes) {
  constexpr uLong kFirstDayOf1980 = 0x00210000;
  constexpr uLong kReadableFile = 0100644UL << 16U;
  constexpr uLong kMadeOnUnix = 0x032d;
  constexpr uLong kUtf8NameFlag = 0x800;

  require_within(kZipNameLimit, std::ssize(name));
  zip_fileinfo entry{};
  entry.dosDate = kFirstDayOf1980;
  entry.external_fa = kReadableFile;
  const int needs_zip64 = size_bytes >= 0xffffffff ? 1 : 0;
  const std::string extra = zip_comment_field(comment);
  ++member_count_;
  require_ok(zipOpenNewFileInZip4_64(zip_, name.c_str(), &entry, nullptr, 0, extra.data(),
                                     static_cast<std::uint16_t>(extra.size()), /*comment=*/nullptr,
                                     /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0,
                                     kMadeOnUnix, kUtf8NameFlag, needs_zip64));
}

void ZipWriter::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min<std::size_t>(bytes.size(), kGiB);
    require_ok(zipWriteInFileInZip(zip_, bytes.data(), static_cast<unsigned>(count)));
    bytes = bytes.subspan(count);
  }
}

void ZipWriter::finish() {
  require_ok(zipClose(std::exchange(zip_, nullptr), nullptr));
  if (member_count_ > 0xffff) {
    output_->require_zip64_end(member_count_);
  }
  output_->flush();
}

}  // namespace tenspect
