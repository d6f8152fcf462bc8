#include "io/output_set.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <set>
#include <span>

#include "base/fail.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Half of the process's descriptors, less those of the inputs' pool (32) and of a few threads.
std::size_t spare_descriptors() {
  constexpr rlim_t kReserved = 64;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::max(limit.rlim_cur / 2, kReserved) - kReserved;
}

struct Rename {
  const char* from;
  const char* to;
  /// Whether the older file now has the name `from`.
  bool is_exchange = false;
};

struct RenameOutcome {
  /// An `errno`, or 0.
  int error = EINTR;
  /// Counts the renames, then the removals.
  std::size_t failed = 0;
};

bool exchange_names(const Rename& step) {
  return ::renameat2(AT_FDCWD, step.from, AT_FDCWD, step.to, RENAME_EXCHANGE) == 0;
}

/// Makes only system calls, as the child of a process with threads must.
RenameOutcome rename_all(std::span<Rename> steps, std::span<const std::string> stale_paths) {
  RenameOutcome outcome{0, 0};
  std::size_t done = 0;
  for (; done < steps.size(); ++done) {
    Rename& step = steps[done];
    step.is_exchange = exchange_names(step);
    if (!step.is_exchange && std::rename(step.from, step.to) != 0) {
      outcome = {errno, done};
      break;
    }
  }
  for (const Rename& step : steps.first(outcome.error == 0 ? 0 : done)) {
    if (step.is_exchange) {
      exchange_names(step);
    } else {
      ::unlink(step.to);
    }
  }
  for (const Rename& step : steps) {
    ::unlink(step.from);
  }
  for (std::size_t i = 0; i < stale_paths.size() && outcome.error == 0; ++i) {
    if (::unlink(stale_paths[i].c_str()) != 0 && errno != ENOENT) {
      outcome = {errno, steps.size() + i};
    }
  }
  return outcome;
}

/// No system call renames many files at once. So a child process in a session of its own renames
/// them, and finishes even if this process or its group is killed.
RenameOutcome rename_all_uninterrupted(std::span<Rename> steps,
                                       std::span<const std::string> stale_paths) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  void* const page = ::mmap(nullptr, sizeof(RenameOutcome), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  RenameOutcome outcome;
  RenameOutcome* const shared = page == MAP_FAILED ? &outcome : new (page) RenameOutcome;
  const pid_t child = page == MAP_FAILED ? -1 : ::fork();
  if (child == 0) {
    ::setsid();
    *shared = rename_all(steps, stale_paths);
    ::_exit(0);
  }
  if (child > 0) {
    ::waitpid(child, nullptr, 0);
  }
  outcome = child > 0 ? *shared : rename_all(steps, stale_paths);
  if (page != MAP_FAILED) {
    ::munmap(page, sizeof(RenameOutcome));
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return outcome;
}

}  // namespace

OutputSet::OutputSet(std::size_t count) : files_(count), unnamed_count_(spare_descriptors()) {}

void OutputSet::write(std::size_t number, const std::string& path,
                      const std::function<void(OutputFile&)>& fill) {
  OutputFile& file = files_[number].emplace(path);
  fill(file);
  if (!is_one_file()) {
    file.flush();
    if (number >= unnamed_count_) {
      file.close_under_hidden_name();
    }
  }
}

void OutputSet::remove(const std::string& path) {
  in_context(path, {}, [&] { OutputFile::require_replaceable(path); });
  stale_paths_.push_back(path);
}

void OutputSet::commit() {
  if (is_one_file()) {
    files_.front().value().commit();
    return;
  }
  std::set<std::string> folders;
  for (std::optional<OutputFile>& file : files_) {
    file.value().close_under_hidden_name();
    folders.emplace(folder_of(file.value().target_));
  }
  std::vector<Rename> steps;
  for (std::optional<OutputFile>& file : files_) {
    TemporaryName& hidden = file.value().hidden_name_.value();
    hidden.keep_on_signal();
    steps.push_back({hidden.path().c_str(), file.value().target_.c_str()});
  }
  if (const RenameOutcome outcome = rename_all_uninterrupted(steps, stale_paths_);
      outcome.error != 0) {
    const bool is_stale = outcome.failed >= files_.size();
    in_context(is_stale ? stale_paths_[outcome.failed - files_.size()]
                        : files_[outcome.failed].value().path(),
               {}, [&] {
                 errno = outcome.error;
                 fail_system(is_stale ? "remove this older file, though the new ones are written"
                                      : "write");
               });
  }
  std::ranges::for_each(folders, remove_orphaned_temporaries);
}

}  // namespace tenspect
