#include "io/zip_writer.hpp"

#include <zip.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "core/limits.hpp"
#include "io/zip_stream.hpp"

namespace tenspect {
namespace {

constexpr Limit kZipNameLimit{"zip member name length in bytes", 0xffff};

}  // namespace

/// Gathers minizip's small writes, and its corrections of headers that it has just written.
class ZipWriter::Output final : public ZipStream {
 public:
  explicit Output(OutputFile& file) : file_(file) {}

  void flush() {
    file_.append(pending_);
    pending_.clear();
  }

 private:
  [[nodiscard]] std::int64_t size_bytes() const override {
    return file_.size_bytes() + std::ssize(pending_);
  }

  std::size_t write(std::int64_t offset_bytes, std::span<const std::byte> bytes) override {
    if (offset_bytes == size_bytes()) {
      pending_.insert(pending_.end(), bytes.begin(), bytes.end());
      if (std::ssize(pending_) >= 256 * kKiB) {
        flush();
      }
    } else if (offset_bytes >= file_.size_bytes()) {
      std::copy(bytes.begin(), bytes.end(), pending_.begin() + (offset_bytes - file_.size_bytes()));
    } else {
      flush();
      file_.write_at(offset_bytes, bytes);
    }
    return bytes.size();
  }

  OutputFile& file_;
  std::vector<std::byte> pending_;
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
    fail("cannot write the zip file: minizip gives error {}", status);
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
  require_ok(zipOpenNewFileInZip4_64(zip_, name.c_str(), &entry, nullptr, 0, nullptr, 0,
                                     comment.c_str(), /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0,
                                     nullptr, 0, kMadeOnUnix, kUtf8NameFlag, needs_zip64));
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
  output_->flush();
}

}  // namespace tenspect
