#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/url.hpp"

namespace tenspect {

/// For AWS's Signature Version 4.
struct AwsSigning {
  std::string key_id;
  std::string secret;
  std::string region;
};

/// With the user of the URL, all that is sent to the request's own origin alone.
struct Credentials {
  /// Whole lines, such as "Authorization: Bearer ...".
  std::vector<std::string> headers;
  std::optional<AwsSigning> aws;
};

struct HttpRequest {
  enum class Method : std::uint8_t { Get, Head };
  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  Url url;
  Credentials credentials;
  Method method = Method::Get;
  std::optional<Range> range;
  /// How long the server may send next to nothing.
  std::chrono::milliseconds timeout{0};
  /// Certificates to trust, beside those that the usual variables name. May be empty.
  std::string ca_bundle;
};

struct HttpResponse {
  enum class Ending : std::uint8_t {
    /// Also where the sink wanted no more.
    Complete,
    Cut,
    Stalled,
    /// No connection was made.
    Unreachable,
  };

  /// 0 if none came.
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  Ending ending = Ending::Complete;
  /// For any other ending, in the library's words.
  std::string cause;

  /// Empty if there is none.
  [[nodiscard]] std::string header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
  [[nodiscard]] bool is_success() const noexcept { return status >= 200 && status < 300; }
};

/// Takes the next bytes of a body, once the status and the headers are known. False ends the
/// transfer, and so does an exception, which the transport passes on.
using BodySink = std::function<bool(const HttpResponse&, std::span<const std::byte>)>;

/// Makes one request and follows no redirect. Throws `Error` for what no retry would mend, such as
/// a certificate that is not trusted, and with the kind `Cancelled` once `is_abandoned` is set.
using Transport = std::function<HttpResponse(const HttpRequest&, const BodySink&,
                                             const std::atomic<bool>& is_abandoned)>;

/// The `Transport` of the network, through libcurl, which is loaded at the first call.
HttpResponse send_by_curl(const HttpRequest& request, const BodySink& sink,
                          const std::atomic<bool>& is_abandoned);

/// Throws an `Error` of kind `Cancelled` if the flag is set, or the thread's context is cancelled.
void throw_if_abandoned(const std::atomic<bool>& is_abandoned);

}  // namespace tenspect
