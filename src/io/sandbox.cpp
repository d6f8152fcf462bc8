#include "io/sandbox.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

// The child's only descriptors, after the standard three.
constexpr int kChildSocket = 3;
constexpr int kChildMemoryStatus = 4;

/// One step on a small file takes milliseconds of CPU. The slowest decoders make 50 MB a second.
constexpr std::int64_t kStepMicroseconds = 500'000;
constexpr std::int64_t kWorkBytesPerMicrosecond = 16;
/// A tree of metadata takes several times its saved size in memory.
constexpr std::int64_t kSpareMemoryBytes = 256 * kMiB;
constexpr std::int64_t kMemoryPerWorkByte = 16;
/// A file's metadata is no larger than this, whatever its values take.
constexpr std::int64_t kMostMetadataBytes = 256 * kMiB;
/// The child holds on to the pages that its parent had, so it does not stay for long.
constexpr int kIdleMilliseconds = 1000;
/// For a child that is stuck without using the CPU, on a lock that another thread held at the fork.
constexpr int kSilenceMilliseconds = 120'000;
constexpr int kCancelPollMilliseconds = 100;
constexpr std::int64_t kSandboxPageBytes = 8 * kKiB;
constexpr std::size_t kMostSandboxPages = 64;

enum class Say : std::int64_t { Request, Read, Bytes, Answer, Failure };

/// Precedes `text_bytes` of text.
struct Message {
  Say say = Say::Request;
  std::int64_t text_bytes = 0;
  /// For a request, the file's size and the work's; for a read, the offset and the size; for a
  /// failure, its kind.
  std::int64_t first = 0;
  std::int64_t second = 0;
};

/// These three return false once the other side has gone.
bool send_all(int socket, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) {
      return false;
    }
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
  return true;
}

bool receive_all(int socket, std::span<std::byte> out) {
  while (!out.empty()) {
    const ssize_t count = recv(socket, out.data(), out.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) {
      return false;
    }
    out = out.subspan(std::max<ssize_t>(count, 0));
  }
  return true;
}

bool say(int socket, Message message, std::string_view text = {}) {
  message.text_bytes = std::ssize(text);
  return send_all(socket, std::as_bytes(std::span(&message, 1))) &&
         send_all(socket, bytes_of(text));
}

std::optional<Message> hear(int socket, std::string& text, std::int64_t most_bytes) {
  Message message;
  if (!receive_all(socket, std::as_writable_bytes(std::span(&message, 1))) ||
      message.text_bytes < 0 || message.text_bytes > most_bytes) {
    return std::nullopt;
  }
  text.resize(message.text_bytes);
  return receive_all(socket, std::as_writable_bytes(std::span(text))) ? std::optional(message)
                                                                      : std::nullopt;
}

bool is_readable_within(int socket, int milliseconds) {
  pollfd waiting{socket, POLLIN, 0};
  return poll(&waiting, 1, milliseconds) > 0;
}

std::int64_t memory_allowance(std::int64_t work_bytes) {
  return kSpareMemoryBytes + kMemoryPerWorkByte * work_bytes;
}

/// Drops all that the child has inherited but its memory and `socket`.
void cut_off_child(int socket) {
  for (int number = 1; number < NSIG; ++number) {
    // Ctrl-C is for the parent to act on.
    static_cast<void>(std::signal(number, number == SIGINT ? SIG_IGN : SIG_DFL));
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_DUMPABLE, 0);
  clearenv();  // It can name plugins to load.
  dup2(socket, kChildSocket);
  const int nothing = open("/dev/null", O_RDWR);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, kChildMemoryStatus}) {
    dup2(nothing, number);
  }
  dup2(open("/proc/self/statm", O_RDONLY), kChildMemoryStatus);
  if (syscall(SYS_close_range, kChildMemoryStatus + 1, ~0U, 0) != 0) {  // Before Linux 5.9.
    for (int number = kChildMemoryStatus + 1, end = std::min(getdtablesize(), 1 << 16);
         number < end; ++number) {
      close(number);
    }
  }
  const rlimit no_more{kChildMemoryStatus + 1, kChildMemoryStatus + 1};
  setrlimit(RLIMIT_NOFILE, &no_more);
}

void limit_child_memory(std::int64_t more_bytes) {
  std::array<char, 32> pages{};
  rlimit limit{};
  if (pread(kChildMemoryStatus, pages.data(), pages.size() - 1, 0) > 0 &&
      getrlimit(RLIMIT_AS, &limit) == 0) {
    limit.rlim_cur = std::min<rlim_t>(
        std::strtoull(pages.data(), nullptr, 10) * sysconf(_SC_PAGESIZE) + more_bytes,
        limit.rlim_max);
    setrlimit(RLIMIT_AS, &limit);
  }
}

[[noreturn]] void run_child(int socket, Sandbox::Serve serve) noexcept {
  cut_off_child(socket);
  try {
    std::string request;
    while (is_readable_within(kChildSocket, kIdleMilliseconds)) {
      const std::optional<Message> message = hear(kChildSocket, request, kHeaderLimit.maximum);
      if (!message) {
        break;
      }
      limit_child_memory(memory_allowance(message->second));
      SandboxedFile file(message->first, message->second);
      say(kChildSocket, {Say::Answer}, serve(request, file));
    }
  } catch (const Error& error) {
    say(kChildSocket, {Say::Failure, 0, static_cast<std::int64_t>(error.kind())}, error.message());
  } catch (...) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

void read_from_parent(std::int64_t offset_bytes, std::int64_t size_bytes, std::string& bytes) {
  if (!say(kChildSocket, {Say::Read, 0, offset_bytes, size_bytes}) ||
      !hear(kChildSocket, bytes, size_bytes)) {
    _exit(EXIT_FAILURE);
  }
}

}  // namespace

SandboxedFile::SandboxedFile(std::int64_t size_bytes, std::int64_t work_bytes)
    : size_bytes_(size_bytes), work_bytes_(work_bytes) {
  report_progress();
}

void SandboxedFile::read(std::int64_t offset_bytes, std::span<std::byte> out) {
  std::string large;
  while (!out.empty() && offset_bytes >= 0 && offset_bytes < size_bytes_) {
    const bool is_large = std::ssize(out) > kSandboxPageBytes;
    const std::int64_t start = offset_bytes - (is_large ? 0 : offset_bytes % kSandboxPageBytes);
    if (pages_.size() > kMostSandboxPages) {
      pages_.clear();
    }
    std::string& bytes = is_large ? large : pages_[start];
    if (is_large || bytes.empty()) {
      const std::int64_t wanted = is_large ? std::min(std::ssize(out), kMiB) : kSandboxPageBytes;
      read_from_parent(start, std::min(wanted, size_bytes_ - start), bytes);
    }
    const std::size_t count =
        std::min<std::size_t>(out.size(), std::ssize(bytes) - (offset_bytes - start));
    std::memcpy(out.data(), &bytes[offset_bytes - start], count);
    out = out.subspan(count);
    offset_bytes += static_cast<std::int64_t>(count);
  }
  std::ranges::fill(out, std::byte{0});
}

void SandboxedFile::report_progress() const {
  const std::int64_t microseconds = kStepMicroseconds + work_bytes_ / kWorkBytesPerMicrosecond;
  const itimerval timer{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

std::string Sandbox::ask(std::string_view request, const Source& file, std::int64_t decoded_bytes) {
  const std::lock_guard lock(mutex_);
  const std::int64_t work_bytes = std::min(file.size_bytes(), kMostMetadataBytes) + decoded_bytes;
  while (true) {
    const bool is_fresh = child_ == 0 || parent_ != getpid();
    if (is_fresh) {
      start();
    }
    try {
      if (std::optional<std::string> answer = exchange(request, file, work_bytes)) {
        return std::move(*answer);
      }
    } catch (...) {
      stop();
      throw;
    }
    const int status = stop();
    const bool has_hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
    // One that has served before may have left when idle, or been harmed by an earlier file.
    if (is_fresh || has_hung) {
      fail("the file is damaged: {} {} on it", library_name_, has_hung ? "hung" : "crashed");
    }
  }
}

std::optional<std::string> Sandbox::exchange(std::string_view request, const Source& file,
                                             std::int64_t work_bytes) const {
  const int socket = socket_.number();
  std::string text;
  bool is_there = say(socket, {Say::Request, 0, file.size_bytes(), work_bytes}, request);
  while (is_there) {
    for (int waited = 0; !is_readable_within(socket, kCancelPollMilliseconds);
         waited += kCancelPollMilliseconds) {
      throw_if_cancelled();
      if (waited >= kSilenceMilliseconds) {
        fail(ErrorKind::System, "{} does not answer", library_name_);
      }
    }
    throw_if_cancelled();
    const std::optional<Message> message = hear(socket, text, memory_allowance(work_bytes));
    if (message && message->say == Say::Answer) {
      return text;
    }
    if (message && message->say == Say::Failure) {
      throw_error(static_cast<ErrorKind>(message->first), text);
    }
    is_there =
        message && say(socket, {Say::Bytes}, file.read_string(message->first, message->second));
  }
  return std::nullopt;
}

void Sandbox::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_system("start a process for " + library_name_);
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  const pid_t child = fork();
  if (child < 0) {
    fail_system("start a process for " + library_name_);
  }
  if (child == 0) {
    run_child(childs_end.number(), serve_);
  }
  child_ = child;
  parent_ = getpid();
}

int Sandbox::stop() {
  socket_ = {};
  int status = 0;
  const pid_t child = std::exchange(child_, 0);
  // Its number is its own only until it is reaped, which a program around us may have done.
  if (child != 0 && parent_ == getpid() && waitpid(child, &status, WNOHANG) == 0) {
    kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
  }
  return status;
}

}  // namespace tenspect
