#include "io/descriptor.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.hpp"

namespace tenspect {

void fail_system(std::string_view action) {
  const int code = errno;
  fail(code == ENOENT ? ErrorKind::NotFound : ErrorKind::System, "cannot {}: {}", action,
       std::generic_category().message(code));
}

Descriptor::~Descriptor() {
  if (is_open()) {
    ::close(number_);
  }
}

void Descriptor::read_at(std::int64_t offset_bytes, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(number_, out.data(), out.size(), offset_bytes);
    if (count == 0) {
      fail("the file shrank while it was being read");
    }
    if (count > 0) {
      offset_bytes += count;
      out = out.subspan(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      fail_system("read");
    }
  }
}

void Descriptor::write_at(std::int64_t offset_bytes, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(number_, bytes.data(), bytes.size(), offset_bytes);
    if (count >= 0) {
      offset_bytes += count;
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      fail_system("write");
    }
  }
}

}  // namespace tenspect
