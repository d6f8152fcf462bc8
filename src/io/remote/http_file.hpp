#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "io/remote/cached_file.hpp"
#include "io/remote/http.hpp"

namespace tenspect {

/// What tells one content of a file from another. Any part may be unknown.
struct FileVersion {
  std::optional<std::int64_t> size_bytes;
  std::string etag;
  /// The Hub's SHA-256 of the content.
  std::string linked_etag;
  std::string modified;
};

/// How a service reads one file.
struct FileResource {
  Resource resource;
  /// As its listing gave it.
  FileVersion version;
  /// Asked before the first request; may be null, or give null. It throws `NotFound` to say that
  /// the file is missing.
  std::function<SourcePtr(const std::atomic<bool>& is_abandoned)> find_local_copy;
};

/// One version of a file on a server, read by ranges from any thread.
class HttpFile {
 public:
  /// Why a file that has never been read could not be.
  enum class Refusal : std::uint8_t { None, Missing, Denied };

  explicit HttpFile(FileResource file) : file_(std::move(file)) {}

  /// A `RangeFetcher`.
  Fetched fetch(std::int64_t offset_bytes, std::span<std::byte> out,
                const std::atomic<bool>& is_abandoned);

  [[nodiscard]] Refusal refusal() const noexcept { return refusal_; }
  /// Whether the server has answered with the address of a folder.
  [[nodiscard]] bool is_folder() const noexcept { return is_folder_; }

 private:
  class Reception;

  Fetched fetch_range(std::int64_t offset_bytes, std::span<std::byte> out,
                      const std::atomic<bool>& is_abandoned);
  [[noreturn]] void fail_on(const HttpAnswer& answer);
  /// Throws `Error` unless it agrees with all before it.
  void require_version(const FileVersion& version);

  FileResource file_;
  std::atomic<Refusal> refusal_{Refusal::None};
  std::atomic<bool> is_folder_{false};

  /// Held over the first fetch, so that the others follow no redirect, and a server without ranges
  /// sends the file once.
  std::mutex first_fetch_mutex_;
  std::atomic<bool> has_been_read_{false};
  std::atomic<int> first_failure_count_{0};
  std::optional<Error> first_failure_;

  /// Guards the rest, and the version.
  std::mutex mutex_;
  /// Where the redirects last led.
  std::optional<HttpRequest> target_;
  SourcePtr local_copy_;
};

}  // namespace tenspect
