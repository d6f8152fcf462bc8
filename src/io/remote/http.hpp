#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/remote/cached_file.hpp"
#include "io/remote/transport.hpp"

namespace tenspect {

/// The end of a chain of redirects.
struct HttpAnswer {
  /// The last one, which has no credentials if the chain left the first one's origin.
  HttpRequest request;
  HttpResponse response;
  /// The start of the body, unless the status is a success.
  std::string error_body;
  /// What the Hub says of a file when it redirects: the SHA-256 of its content. May be empty.
  std::string linked_etag;
};

/// Something to ask a server for, as its service knows it.
struct Resource {
  Transport transport;
  /// Called for each attempt.
  std::function<HttpRequest()> request;
  /// Sees each refusal first. It throws an `Error` in the service's words, or returns whether it
  /// has learnt something with which the request is worth another attempt. May be null.
  std::function<bool(const HttpAnswer&)> take_refusal;
  /// What to do if access is denied. May be empty.
  std::string_view denial_advice;
};

enum class Redirects : std::uint8_t { All, WithinOrigin };

/// One attempt. `sink` sees only the body of a success.
[[nodiscard]] HttpAnswer follow_redirects(const Transport& transport, HttpRequest request,
                                          const BodySink& sink,
                                          const std::atomic<bool>& is_abandoned,
                                          Redirects redirects = Redirects::All);

/// What a request ends in when all its attempts have failed.
class SpentRetries : public Error {
 public:
  explicit SpentRetries(std::string message) : Error(ErrorKind::System, std::move(message)) {}
};

/// The attempts at one request, which are bounded in number and in the time spent waiting.
class Retries {
 public:
  explicit Retries(const std::atomic<bool>& is_abandoned) : is_abandoned_(is_abandoned) {}

  /// Whether `answer` is a passing failure, or a refusal that `resource` has mended. If so, it
  /// waits as long as is due, or throws `SpentRetries` if that was the last attempt.
  [[nodiscard]] bool should_repeat(const Resource& resource, const HttpAnswer& answer);
  /// After an attempt that got well on, the count starts again.
  void note_progress() noexcept { spent_ = 0; }

 private:
  void wait(std::chrono::milliseconds time);

  const std::atomic<bool>& is_abandoned_;
  int attempt_count_ = 0;
  int spent_ = 0;
  std::chrono::milliseconds waited_{0};
};

/// How much longer the longest of the present waits for a busy server will last; else 0.
[[nodiscard]] std::chrono::seconds retry_wait_left();

struct Document {
  HttpAnswer answer;
  std::string body;
};

/// A whole answer, such as a listing, after any retries. Its status may be a refusal.
[[nodiscard]] Document fetch_document(const Resource& resource,
                                      const std::atomic<bool>& is_abandoned = kNeverAbandoned,
                                      Redirects redirects = Redirects::All);

/// Throws the `Error` for a refusal that its service had no words for.
[[noreturn]] void fail_refused(const HttpAnswer& answer, std::string_view denial_advice = {});

/// TENSPECT_TIMEOUT, or else a service's own variable, or else 10 seconds.
[[nodiscard]] std::chrono::milliseconds stall_timeout(const char* own_variable = nullptr);

/// Without its quotes, and the "W/" of a weak one.
[[nodiscard]] std::string bare_etag(std::string etag);

}  // namespace tenspect
