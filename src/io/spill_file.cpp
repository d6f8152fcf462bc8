#include "io/spill_file.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <mutex>

#include "base/checked.hpp"
#include "io/spool.hpp"

namespace tenspect {

SpillFile::SpillFile() {
  on_temporary_file([&] { file_ = unlinked_temporary_file(); });
  if (struct statvfs disk{}; ::fstatvfs(file_.number(), &disk) == 0) {
    room_bytes_ = static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
  }
}

std::shared_ptr<SpillFile> SpillFile::shared() {
  static std::mutex mutex;
  static std::weak_ptr<SpillFile> current;
  const std::lock_guard lock(mutex);
  std::shared_ptr<SpillFile> file = current.lock();
  if (!file) {
    current = file = std::make_shared<SpillFile>();
  }
  return file;
}

std::int64_t SpillFile::claim(std::int64_t size_bytes) {
  std::int64_t offset_bytes = size_bytes_;
  while (!size_bytes_.compare_exchange_weak(offset_bytes, checked_add(offset_bytes, size_bytes))) {
  }
  return offset_bytes;
}

void SpillFile::write(std::int64_t offset_bytes, std::span<const std::byte> bytes) const {
  on_temporary_file([&] { file_.write_at(offset_bytes, bytes); });
}

std::int64_t SpillFile::append(std::span<const std::byte> bytes) {
  const std::int64_t offset_bytes = claim(std::ssize(bytes));
  write(offset_bytes, bytes);
  return offset_bytes;
}

void SpillFile::release(std::int64_t offset_bytes, std::int64_t size_bytes) const {
  ::fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_bytes, size_bytes);
}

void SpillFile::read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const {
  file_.read_at(offset_bytes, out);
}

}  // namespace tenspect
