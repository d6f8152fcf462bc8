#pragma once

#include <atomic>
#include <string>

namespace tenspect {

/// A hidden name beside a file. While this lives, whatever has that name is removed if SIGINT,
/// SIGTERM or SIGHUP ends the process. It takes over only signals that have no handler.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& beside);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName(TemporaryName&&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  TemporaryName& operator=(TemporaryName&&) = delete;
  /// Removes the file, if there is one.
  ~TemporaryName();

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  /// From now on a signal leaves the file alone.
  void keep_on_signal() noexcept { slot_->store(nullptr); }

 private:
  std::string path_;
  std::atomic<const char*>* slot_;
};

/// Removes the files in `folder` whose `TemporaryName` belonged to a process of this host that was
/// killed. `folder` is empty or ends with "/".
void remove_orphaned_temporaries(const std::string& folder);

}  // namespace tenspect
