#include "io/temporary_name.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Slots are never freed, so that a signal handler can walk them without a lock.
struct PathSlot {
  std::atomic<const char*> path;
  PathSlot* next;
};

std::atomic<PathSlot*> first_path_slot{nullptr};
std::atomic<bool> is_dying{false};
std::mutex path_slot_mutex;
std::vector<std::atomic<const char*>*> free_path_slots;

void remove_paths_and_die(int signal) {
  is_dying = true;
  for (const PathSlot* slot = first_path_slot; slot != nullptr; slot = slot->next) {
    if (const char* const path = slot->path) {
      ::unlink(path);
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Keeps other threads from making files, or freeing paths, behind the handler's back.
void wait_if_dying() {
  while (is_dying) {
    ::pause();
  }
}

std::atomic<const char*>* take_path_slot() {
  const std::lock_guard lock(path_slot_mutex);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current {};
    if (::sigaction(signal, nullptr, &current) == 0 && current.sa_handler == SIG_DFL) {
      std::signal(signal, remove_paths_and_die);
    }
  }
  if (free_path_slots.empty()) {
    first_path_slot = new PathSlot{nullptr, first_path_slot};
    return &first_path_slot.load()->path;
  }
  std::atomic<const char*>* const slot = free_path_slots.back();
  free_path_slots.pop_back();
  return slot;
}

/// It tells the host and its PID namespace, outside which a process id means nothing.
const std::string& temporary_prefix() {
  static const std::string prefix = [] {
    utsname host{};
    struct stat pid_namespace {};
    ::uname(&host);
    ::stat("/proc/self/ns/pid", &pid_namespace);
    return fmt::format(".tenspect-{:x}-",
                       std::hash<std::string_view>{}(host.nodename) ^ pid_namespace.st_ino);
  }();
  return prefix;
}

std::string hidden_name_beside(const std::string& path) {
  static std::atomic<unsigned> counter{0};
  return fmt::format("{}{}{}-{:x}-{}.tmp", folder_of(path), temporary_prefix(), ::getpid(),
                     std::chrono::system_clock::now().time_since_epoch().count(), counter++);
}

}  // namespace

TemporaryName::TemporaryName(const std::string& beside)
    : path_(hidden_name_beside(beside)), slot_(take_path_slot()) {
  slot_->store(path_.c_str());
  wait_if_dying();
}

TemporaryName::~TemporaryName() {
  ::unlink(path_.c_str());
  slot_->store(nullptr);
  wait_if_dying();
  const std::lock_guard lock(path_slot_mutex);
  free_path_slots.push_back(slot_);
}

void remove_orphaned_temporaries(const std::string& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder + ".", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(temporary_prefix()) || !name.ends_with(".tmp")) {
      continue;
    }
    const std::string_view rest = std::string_view(name).substr(temporary_prefix().size());
    const auto owner = to_integer(rest.substr(0, rest.find('-')));
    if (owner && ::kill(static_cast<pid_t>(*owner), 0) != 0 && errno == ESRCH) {
      ::unlink(entry->path().c_str());
    }
  }
}

}  // namespace tenspect
