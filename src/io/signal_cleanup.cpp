#include "io/signal_cleanup.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace tenspect {
namespace {

std::array<std::atomic<const char*>, 256> paths_to_remove{};

void remove_paths_and_die(int signal) {
  for (const auto& slot : paths_to_remove) {
    if (const char* const path = slot) {
      ::unlink(path);
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void exchange_path_slot(const char* from, const char* to) {
  for (auto& slot : paths_to_remove) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) {
      return;
    }
  }
}

}  // namespace

void remove_on_signal(const std::string& path) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current {};
    if (::sigaction(signal, nullptr, &current) == 0 && current.sa_handler == SIG_DFL) {
      std::signal(signal, remove_paths_and_die);
    }
  }
  exchange_path_slot(nullptr, path.c_str());
}

void forget_on_signal(const std::string& path) { exchange_path_slot(path.c_str(), nullptr); }

}  // namespace tenspect
