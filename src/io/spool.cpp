#include "io/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

std::string temporary_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

Descriptor unlinked_file_in(const std::string& folder) {
  std::string path = folder + "/tenspect-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file.is_open()) {
    fail_system("create it");
  }
  ::unlink(path.c_str());
  return file;
}

}  // namespace

Descriptor unlinked_temporary_file() { return unlinked_file_in(temporary_folder()); }

void on_temporary_file(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    fail(ErrorKind::System,
         "a temporary file in {} is needed, but {} (set TMPDIR to another folder)",
         temporary_folder(), error.message());
  }
}

void Spool::append(std::span<const std::byte> bytes) {
  if (!file_.is_open() && size_bytes_ + std::ssize(bytes) <= kMiB) {
    memory_ += text_of(bytes);
    size_bytes_ += std::ssize(bytes);
    return;
  }
  const auto write = [&] {
    if (!file_.is_open()) {
      Descriptor file = unlinked_file_in(folder_.empty() ? temporary_folder() : folder_);
      file.write_at(0, bytes_of(memory_));
      file_ = std::move(file);
      std::string().swap(memory_);
    }
    file_.write_at(size_bytes_, bytes);
  };
  folder_.empty() ? on_temporary_file(write) : write();
  size_bytes_ += std::ssize(bytes);
}

void Spool::read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const {
  if (file_.is_open()) {
    file_.read_at(offset_bytes, out);
  } else {
    std::memcpy(out.data(), memory_.data() + offset_bytes, out.size());
  }
}

}  // namespace tenspect
