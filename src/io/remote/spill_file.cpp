#include "io/remote/spill_file.hpp"

#include <sys/statvfs.h>

#include "io/spool.hpp"

namespace tenspect {

SpillFile::SpillFile() {
  on_temporary_file([&] { file_ = unlinked_temporary_file(); });
  if (struct statvfs disk{}; ::fstatvfs(file_.number(), &disk) == 0) {
    room_bytes_ = static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
  }
}

std::int64_t SpillFile::append(std::span<const std::byte> bytes) {
  const std::int64_t offset_bytes = size_bytes_.fetch_add(std::ssize(bytes));
  on_temporary_file([&] { file_.write_at(offset_bytes, bytes); });
  return offset_bytes;
}

void SpillFile::read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const {
  file_.read_at(offset_bytes, out);
}

}  // namespace tenspect
