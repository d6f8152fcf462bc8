#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "io/descriptor.hpp"
#include "io/source.hpp"

namespace tenspect {

/// What code in a sandbox has of the world: one file, whose reads its parent serves.
class SandboxedFile {
 public:
  SandboxedFile(std::int64_t size_bytes, std::int64_t work_bytes);

  [[nodiscard]] std::int64_t size_bytes() const { return size_bytes_; }
  /// Bytes past the end are zeros.
  void read(std::int64_t offset_bytes, std::span<std::byte> out);
  /// Tells the watchdog that a step of the work is done.
  void report_progress() const;

 private:
  std::int64_t size_bytes_;
  std::int64_t work_bytes_;
  /// The latest that were read, by offset.
  std::map<std::int64_t, std::string> pages_;
};

/// Runs a library that a damaged file can crash, hang or send after all the memory, in a forked
/// process that can open no file. The process serves one request at a time, and is replaced after
/// any failure or an idle second. Safe from any thread.
class Sandbox {
 public:
  /// Runs in the child. An `Error` that it throws is thrown by `ask`.
  using Serve = std::string (*)(std::string_view request, SandboxedFile& file);

  Sandbox(std::string library_name, Serve serve)
      : library_name_(std::move(library_name)), serve_(serve) {}
  Sandbox(const Sandbox&) = delete;
  Sandbox(Sandbox&&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  Sandbox& operator=(Sandbox&&) = delete;
  ~Sandbox() { stop(); }

  /// The answer, which a damaged file may have garbled. Time and memory are allowed for the size
  /// of `file`, and for decoding `decoded_bytes`. Throws `Error` if the child dies.
  [[nodiscard]] std::string ask(std::string_view request, const Source& file,
                                std::int64_t decoded_bytes = 0);

 private:
  void start();
  /// Returns how the child ended, as `waitpid` tells it.
  int stop();
  /// Empty if the child has gone.
  [[nodiscard]] std::optional<std::string> exchange(std::string_view request, const Source& file,
                                                    std::int64_t work_bytes) const;

  std::string library_name_;
  Serve serve_;
  std::mutex mutex_;
  Descriptor socket_;
  pid_t child_ = 0;
  /// A fork of this process must not talk to the same child.
  pid_t parent_ = 0;
};

}  // namespace tenspect
