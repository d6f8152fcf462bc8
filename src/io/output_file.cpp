#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

constexpr mode_t kNewFileMode = 0666;
/// For a file that takes its permissions from the one it replaces.
constexpr mode_t kPrivateMode = 0600;

/// Replacing a link would leave the file behind it stale, so the file is replaced instead.
std::string with_links_followed(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> target{};
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
    if (size <= 0) {
      return path;
    }
    path = std::string(target[0] == '/' ? "" : folder_of(path)).append(target.data(), size);
  }
  fail(ErrorKind::System, "cannot write: too many symbolic links");
}

bool give_name(const Descriptor& file, const std::string& path) {
  return ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file.number()).c_str(), AT_FDCWD,
                  path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

/// With an access list, the mode's group bits are only its mask, so the mode alone grants too much.
void copy_access_list(const std::string& from, const Descriptor& to) {
  constexpr const char* kAttribute = "system.posix_acl_access";
  std::array<char, 4096> list{};
  const ssize_t size = ::getxattr(from.c_str(), kAttribute, list.data(), list.size());
  if (size > 0) {
    ::fsetxattr(to.number(), kAttribute, list.data(), static_cast<std::size_t>(size), 0);
  } else {
    ::fremovexattr(to.number(), kAttribute);  // One that came from the folder's default.
  }
}

void take_place_of(const Descriptor& file, const std::string& path, const struct stat& old) {
  // Only root may give a file away; for others the group alone is kept where it can be.
  if (::fchown(file.number(), old.st_uid, old.st_gid) != 0) {
    [[maybe_unused]] const int kept = ::fchown(file.number(), static_cast<uid_t>(-1), old.st_gid);
  }
  copy_access_list(path, file);
  ::fchmod(file.number(), old.st_mode & ALLPERMS);  // Some file systems have no modes.
  if (::fsync(file.number()) != 0) {
    fail_system("write");
  }
}

}  // namespace

void OutputFile::require_replaceable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    return;
  }
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::System, "cannot write: it is {}",
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  if (::access(path.c_str(), W_OK) != 0) {
    fail_system("write");
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  require_local_output(path_);
  in_context(path_, {}, [this] {
    require_replaceable(path_);
    target_ = with_links_followed(path_);
    const std::string folder = std::string(folder_of(target_)) + ".";
    if (::access("/proc/self/fd", X_OK) == 0) {
      file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
    }
    if (file_.is_open()) {
      return;
    }
    // Network and FUSE file systems have no unnamed files.
    const std::string& hidden = hidden_name_.emplace(target_).path();
    const mode_t mode = ::access(target_.c_str(), F_OK) == 0 ? kPrivateMode : kNewFileMode;
    file_ = Descriptor(::open(hidden.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file_.is_open()) {
      fail_system(errno == ENOENT ? "write into its folder" : "write");
    }
  });
}

void OutputFile::append(std::span<const std::byte> bytes) {
  write_at(size_bytes_, bytes);
  size_bytes_ += std::ssize(bytes);
}

std::int64_t OutputFile::claim(std::int64_t size_bytes) {
  const std::int64_t offset_bytes = size_bytes_;
  in_context(path_, {}, [&] {
    size_bytes_ = checked_add(size_bytes_, size_bytes);
    // Where preallocation is not supported, the writes themselves report a full disk.
    if (size_bytes > 0 && ::fallocate(file_.number(), 0, offset_bytes, size_bytes) != 0 &&
        (errno == ENOSPC || errno == EFBIG || errno == EDQUOT)) {
      fail_system("write " + bytes_text(size_bytes_));
    }
  });
  return offset_bytes;
}

void OutputFile::write_at(std::int64_t offset_bytes, std::span<const std::byte> bytes) const {
  in_context(path_, {}, [&] { file_.write_at(offset_bytes, bytes); });
}

void OutputFile::flush() {
  in_context(path_, {}, [this] {
    if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
      take_place_of(file_, target_, old);
    } else if (hidden_name_ && ::fsync(file_.number()) != 0) {
      fail_system("write");  // A network file system may report a full disk only now.
    }
  });
}

void OutputFile::close_under_hidden_name() {
  if (!hidden_name_ && !give_name(file_, hidden_name_.emplace(target_).path())) {
    in_context(path_, {}, [] { fail_system("write"); });
  }
  file_ = Descriptor();
}

void OutputFile::commit() {
  flush();
  // A link fails where there is an older file, which takes a rename to replace.
  if (!hidden_name_ && give_name(file_, target_)) {
    return;
  }
  close_under_hidden_name();
  if (std::rename(hidden_name_.value().path().c_str(), target_.c_str()) != 0) {
    in_context(path_, {}, [] { fail_system("write"); });
  }
}

}  // namespace tenspect
