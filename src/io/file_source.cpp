#include "io/file_source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <mutex>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "io/descriptor.hpp"
#include "io/spool.hpp"
#include "io/url.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

using SharedDescriptor = std::shared_ptr<const Descriptor>;

struct FileIdentity {
  dev_t device;
  ino_t inode;
  std::int64_t size_bytes;
  std::int64_t modified_seconds;
  std::int64_t modified_nanoseconds;

  explicit FileIdentity(const struct stat& status)
      : device(status.st_dev),
        inode(status.st_ino),
        size_bytes(status.st_size),
        modified_seconds(status.st_mtim.tv_sec),
        modified_nanoseconds(status.st_mtim.tv_nsec) {}

  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;
};

struct stat status_of_descriptor(const Descriptor& file) {
  struct stat status {};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) {
    fail_system("open");
  }
  return status;
}

/// Notices a file that was rewritten since it was opened.
class ChangeWatch {
 public:
  explicit ChangeWatch(const struct stat& status) : identity_(status) {}

  [[nodiscard]] std::int64_t size_bytes() const { return identity_.size_bytes; }

  void require_unchanged(const Descriptor& file) const {
    checked_tick_.store(clock_tick(), std::memory_order_relaxed);
    if (FileIdentity(status_of_descriptor(file)) != identity_) {
      fail("the file changed while it was being read");
    }
  }

  /// A write stamps the file before it moves any data, so the check follows the read. It costs as
  /// much as a short read, so those share one for each tick of the clock that makes the stamps.
  void read(const Descriptor& file, std::int64_t offset_bytes, std::span<std::byte> out) const {
    file.read_at(offset_bytes, out);
    if (std::ssize(out) >= 64 * kKiB ||
        clock_tick() != checked_tick_.load(std::memory_order_relaxed)) {
      require_unchanged(file);
    }
  }

 private:
  static std::int64_t clock_tick() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }

  FileIdentity identity_;
  mutable std::atomic<std::int64_t> checked_tick_{clock_tick()};
};

/// The descriptors of the files that were opened last. A reader's own reference keeps one open.
class DescriptorPool {
 public:
  [[nodiscard]] static DescriptorPool& instance() {
    // Never destroyed, since a user's static tensors may outlive it.
    static auto* const pool = new DescriptorPool;
    return *pool;
  }

  [[nodiscard]] SharedDescriptor find(const Source* owner) {
    const std::lock_guard lock(mutex_);
    for (const Slot& slot : slots_) {
      if (slot.owner == owner) {
        return slot.file;
      }
    }
    return nullptr;
  }

  void add(const Source* owner, SharedDescriptor file) {
    Slot evicted{owner, std::move(file)};  // Closed after the lock is released.
    const std::lock_guard lock(mutex_);
    std::swap(slots_[next_++ % slots_.size()], evicted);
  }

  void remove(const Source* owner) {
    const std::lock_guard lock(mutex_);
    for (Slot& slot : slots_) {
      if (slot.owner == owner) {
        slot = {};
      }
    }
  }

 private:
  struct Slot {
    const Source* owner = nullptr;
    SharedDescriptor file;
  };

  std::mutex mutex_;
  std::array<Slot, 32> slots_;
  std::size_t next_ = 0;
};

class FileSource final : public Source {
 public:
  FileSource(std::string path, Descriptor file, const struct stat& status)
      : path_(std::move(path)), watch_(status) {
    DescriptorPool::instance().add(this, std::make_shared<const Descriptor>(std::move(file)));
  }
  ~FileSource() override { DescriptorPool::instance().remove(this); }

  [[nodiscard]] std::int64_t size_bytes() const override { return watch_.size_bytes(); }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    in_context(path_, {}, [&] {
      const SharedDescriptor pooled = DescriptorPool::instance().find(this);
      watch_.read(pooled ? *pooled : *reopen(), offset_bytes, out);
    });
  }

  [[nodiscard]] SharedDescriptor reopen() const {
    // Without O_NONBLOCK, a FIFO put in the file's place would hang the open.
    auto file = std::make_shared<const Descriptor>(
        ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    watch_.require_unchanged(*file);
    DescriptorPool::instance().add(this, file);
    return file;
  }

  std::string path_;
  ChangeWatch watch_;
};

/// A file that standard input was redirected from, which has no path to reopen.
class HeldFileSource final : public Source {
 public:
  HeldFileSource(Descriptor file, const struct stat& status)
      : file_(std::move(file)),
        start_bytes_(std::min<std::int64_t>(::lseek(file_.number(), 0, SEEK_CUR), status.st_size)),
        watch_(status) {}

  [[nodiscard]] std::int64_t size_bytes() const override {
    return watch_.size_bytes() - start_bytes_;
  }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    watch_.read(file_, start_bytes_ + offset_bytes, out);
  }

  Descriptor file_;
  std::int64_t start_bytes_;
  ChangeWatch watch_;
};

SourcePtr spooled_stream(const Descriptor& stream) {
  auto spool = std::make_shared<Spool>();
  const Scratch buffer(256 * kKiB);
  // A pipe holds 64 KiB by default, which makes both ends wait for each other often.
  ::fcntl(stream.number(), F_SETPIPE_SZ, static_cast<int>(kMiB));
  while (const ssize_t count = ::read(stream.number(), buffer.data(), buffer.bytes().size())) {
    if (count > 0) {
      spool->append(buffer.bytes().first(static_cast<std::size_t>(count)));
    } else if (errno == EAGAIN) {
      pollfd readable{stream.number(), POLLIN, 0};  // The parent left it non-blocking.
      ::poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      fail_system("read");
    }
  }
  return spool;
}

SourcePtr open_standard_input() {
  Descriptor file(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  const struct stat status = status_of_descriptor(file);
  return S_ISREG(status.st_mode) ? std::make_shared<HeldFileSource>(std::move(file), status)
                                 : spooled_stream(file);
}

}  // namespace

SourcePtr open_source(const std::string& path) {
  return in_context(path, {}, [&]() -> SourcePtr {
    if (path == "-") {
      // It can be read only once, but named several times.
      static const SourcePtr standard_input = open_standard_input();
      return standard_input;
    }
    if (path.empty() || path.find('\0') != std::string::npos) {
      fail("cannot open a path that {}", path.empty() ? "is empty" : "holds a NUL byte");
    }
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (const int code = errno; !file.is_open() && (code == ENOENT || code == ENAMETOOLONG)) {
      reject_mistyped_url(path);
      errno = code;
    }
    const struct stat status = status_of_descriptor(file);
    if (S_ISREG(status.st_mode)) {
      return std::make_shared<FileSource>(path, std::move(file), status);
    }
    if (!S_ISFIFO(status.st_mode) && ::isatty(file.number()) == 0) {
      fail("is a {}, not a file or a pipe", S_ISDIR(status.st_mode) ? "folder" : "device");
    }
    return spooled_stream(file);
  });
}

}  // namespace tenspect
