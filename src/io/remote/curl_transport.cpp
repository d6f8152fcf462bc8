#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/environment.hpp"
#include "io/remote/transport.hpp"
#include "io/store.hpp"
#include "runtime/progress.hpp"
#include "runtime/shared_library.hpp"

namespace tenspect {
namespace {

/// How soon a transfer that waits learns that it has been given up.
constexpr int kPollMilliseconds = 20;
/// A server that sends less than this within the timeout has stalled.
constexpr std::int64_t kLeastProgressBytes = 256;
constexpr long kReceiveBufferBytes = 128 * kKiB;
/// The Hub, its download host and a bucket, with one to spare.
constexpr long kConnectionsOfHandle = 4;

struct Curl {
  SharedLibrary library{
      std::to_array<std::string>({"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"}),
      "reading a URL", "libcurl (Debian's libcurl4)"};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define TENSPECT_CURL_FUNCTION(name) \
  decltype(&curl_##name) name = library.require<decltype(curl_##name)>("curl_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  TENSPECT_CURL_FUNCTION(global_init);
  TENSPECT_CURL_FUNCTION(easy_init);
  TENSPECT_CURL_FUNCTION(easy_cleanup);
  TENSPECT_CURL_FUNCTION(easy_setopt);
  TENSPECT_CURL_FUNCTION(easy_getinfo);
  TENSPECT_CURL_FUNCTION(easy_strerror);
  TENSPECT_CURL_FUNCTION(multi_init);
  TENSPECT_CURL_FUNCTION(multi_setopt);
  TENSPECT_CURL_FUNCTION(multi_add_handle);
  TENSPECT_CURL_FUNCTION(multi_remove_handle);
  TENSPECT_CURL_FUNCTION(multi_perform);
  TENSPECT_CURL_FUNCTION(multi_poll);
  TENSPECT_CURL_FUNCTION(multi_info_read);
  TENSPECT_CURL_FUNCTION(slist_append);
  TENSPECT_CURL_FUNCTION(slist_free_all);
#undef TENSPECT_CURL_FUNCTION

  CURLcode start = global_init(CURL_GLOBAL_DEFAULT);
};

const Curl& curl() {
  static const Curl functions;
  if (functions.start != CURLE_OK) {
    fail(ErrorKind::System, "libcurl cannot start: {}", functions.easy_strerror(functions.start));
  }
  return functions;
}

/// Multi handles that are not in use. Each keeps its connections open, and serves one request at a
/// time.
class IdleHandles {
 public:
  static IdleHandles& instance() {
    // Never destroyed, since libcurl's own dependencies may have shut down by then.
    static auto* const handles = new IdleHandles;
    return *handles;
  }

  CURLM* take() {
    const std::lock_guard lock(mutex_);
    // A forked child must leave its parent's connections alone.
    std::vector<CURLM*>& handles = by_process_[::getpid()];
    if (handles.empty()) {
      CURLM* const handle = curl().multi_init();
      if (handle == nullptr) {
        fail(ErrorKind::System, "libcurl cannot start a transfer");
      }
      curl().multi_setopt(handle, CURLMOPT_MAXCONNECTS, kConnectionsOfHandle);
      return handle;
    }
    CURLM* const handle = handles.back();
    handles.pop_back();
    return handle;
  }

  void give_back(CURLM* handle) {
    const std::lock_guard lock(mutex_);
    by_process_[::getpid()].push_back(handle);
  }

 private:
  std::mutex mutex_;
  std::map<pid_t, std::vector<CURLM*>> by_process_;
};

/// Called before each connection. A small server has room for 5 that it has not yet accepted, and
/// one more waits a second for TCP to try again, so they are made one by one.
int pace_connection(void* /*data*/, curl_socket_t /*socket*/, curlsocktype /*purpose*/) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{2};
  static std::atomic<Clock::time_point> last_turn;
  Clock::time_point last = last_turn;
  Clock::time_point turn;
  do {
    turn = std::max(Clock::now(), last + kInterval);
  } while (!last_turn.compare_exchange_weak(last, turn));
  std::this_thread::sleep_until(turn);
  return CURL_SOCKOPT_OK;
}

/// Under CURLOPT_NOSIGNAL, a TLS library may raise SIGPIPE when it writes to a cut connection.
class SigpipeGuard {
 public:
  SigpipeGuard() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &old_mask_);
  }
  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;

  ~SigpipeGuard() {
    const timespec at_once{};
    sigtimedwait(&sigpipe_, nullptr, &at_once);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t old_mask_{};
};

/// Programs differ in which of these they read, so a user may have set any: all are trusted.
std::vector<std::string> ca_bundles_for(const HttpRequest& request) {
  std::vector<std::string> paths;
  for (const std::optional<std::string>& path :
       {std::optional(request.ca_bundle), first_variable({"SSL_CERT_FILE"}),
        first_variable({"CURL_CA_BUNDLE"}), first_variable({"REQUESTS_CA_BUNDLE"})}) {
    if (path && !path->empty() && std::ranges::count(paths, *path) == 0) {
      paths.push_back(*path);
    }
  }
  return paths;
}

/// OpenSSL parses a whole bundle of certificates for each connection, which takes 35 ms and 1 MiB,
/// but looks up only the one that it needs in a folder. libcurl trusts both.
enum class Trust : std::uint8_t { FolderAlone, FolderAndBundles };

class CurlTransfer {
 public:
  CurlTransfer(const HttpRequest& request, const BodySink& sink, Trust trust)
      : request_(request), sink_(sink), trust_(trust) {}
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;

  ~CurlTransfer() {
    if (multi_ != nullptr) {
      curl_.multi_remove_handle(multi_, easy_);
      IdleHandles::instance().give_back(multi_);
    }
    curl_.easy_cleanup(easy_);
    curl_.slist_free_all(headers_);
  }

  /// Empty if the folder alone was not enough, and nothing has been sent.
  std::optional<HttpResponse> run(const std::atomic<bool>& is_abandoned) && {
    describe_request();
    add_credentials();
    if (trust_ == Trust::FolderAlone && !trust_folder_alone()) {
      return std::nullopt;
    }
    if (trust_ == Trust::FolderAndBundles && request_.url.scheme == "https") {
      add_trusted_certificates();
    }
    set(CURLOPT_HTTPHEADER, headers_);
    multi_ = IdleHandles::instance().take();
    curl_.multi_add_handle(multi_, easy_);
    const std::optional<CURLcode> code = wait_for_end(is_abandoned);
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    const bool is_distrusted = code == CURLE_PEER_FAILED_VERIFICATION;
    if (trust_ == Trust::FolderAlone && (is_distrusted || code == CURLE_SSL_CACERT_BADFILE)) {
      return std::nullopt;
    }
    if (!code) {
      response_.ending = HttpResponse::Ending::Stalled;
    } else if (*code != CURLE_OK && !has_sink_ended_) {
      judge_failure(*code);
    }
    return std::move(response_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  template <class Value>
  bool set(CURLoption option, Value value) {
    return curl_.easy_setopt(easy_, option, value) == CURLE_OK;
  }

  void add_header(const std::string& line) {
    if (line.find_first_of("\r\n") != std::string::npos) {
      fail(ErrorKind::BadUsage, "the token or key has a line break in it");
    }
    curl_slist* const longer = curl_.slist_append(headers_, line.c_str());
    if (longer == nullptr) {
      throw std::bad_alloc();
    }
    headers_ = longer;
  }

  void describe_request() {
    if (!set(CURLOPT_URL, request_.url.text().c_str())) {
      fail(ErrorKind::System, "libcurl cannot start a transfer");
    }
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SOCKOPTFUNCTION, &pace_connection);
    set(CURLOPT_USERAGENT, "tenspect");
    set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
    set(CURLOPT_NOBODY, request_.method == HttpRequest::Method::Head ? 1L : 0L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    // A connection serves one request at a time, so HTTP/2 would add only its flow control.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_ERRORBUFFER, error_text_.data());
    set(CURLOPT_HEADERFUNCTION, &call_back<&CurlTransfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &call_back<&CurlTransfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
    // Ranges count the bytes as stored.
    set(CURLOPT_ACCEPT_ENCODING, "identity");
    set(CURLOPT_HTTP_CONTENT_DECODING, 0L);
    if (const auto& range = request_.range) {
      set(CURLOPT_RANGE, fmt::format("{}-{}", range->begin, range->end - 1).c_str());
    }
  }

  void add_credentials() {
    for (const std::string& line : request_.credentials.headers) {
      add_header(line);
    }
    if (!request_.url.user.empty()) {
      const std::string_view user = request_.url.user;
      const std::string_view name = user.substr(0, user.find(':'));
      set(CURLOPT_USERNAME, url_decoded(name).c_str());
      set(CURLOPT_PASSWORD,
          url_decoded(user.substr(std::min(name.size() + 1, user.size()))).c_str());
    }
    if (const std::optional<AwsSigning>& aws = request_.credentials.aws) {
      // The SHA-256 of an empty body, which S3 wants stated.
      add_header(
          "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
      set(CURLOPT_USERNAME, aws->key_id.c_str());
      set(CURLOPT_PASSWORD, aws->secret.c_str());
      if (!set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", aws->region).c_str())) {
        fail(ErrorKind::System, "signing a request to S3 needs libcurl 7.75 or later");
      }
    }
  }

  /// False if there is no folder.
  bool add_trusted_folder() {
    const char* own_folder = nullptr;
#if CURL_AT_LEAST_VERSION(7, 84, 0)
    curl_.easy_getinfo(easy_, CURLINFO_CAPATH, &own_folder);
#endif
    const std::optional<std::string> folder = first_variable({"SSL_CERT_DIR"});
    return folder ? set(CURLOPT_CAPATH, folder->c_str()) : own_folder != nullptr;
  }

  bool trust_folder_alone() {
    return add_trusted_folder() && set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
  }

  void add_trusted_certificates() {
    add_trusted_folder();
    const std::vector<std::string> bundles = ca_bundles_for(request_);
    std::string joined_bundles;
    for (const std::string& path : bundles) {
      if (disk_store().is_folder(path)) {
        set(CURLOPT_CAPATH, path.c_str());
      } else if (const std::optional<std::string> text = settings_text(path)) {
        if (joined_bundles.empty()) {
          set(CURLOPT_CAINFO, path.c_str());
        }
        joined_bundles += *text + "\n";
      } else {
        fail(ErrorKind::System, "the file of trusted certificates, {}, does not exist", path);
      }
    }
    if (bundles.size() > 1 && !joined_bundles.empty()) {
      curl_blob blob{joined_bundles.data(), joined_bundles.size(), CURL_BLOB_COPY};
      set(CURLOPT_CAINFO_BLOB, &blob);
    }
  }

  /// Empty if the server stalled.
  std::optional<CURLcode> wait_for_end(const std::atomic<bool>& is_abandoned) {
    Clock::time_point deadline = Clock::now() + request_.timeout;
    while (true) {
      int count = 0;
      if (curl_.multi_perform(multi_, &count) != CURLM_OK) {
        return CURLE_RECV_ERROR;
      }
      if (const CURLMsg* const message = curl_.multi_info_read(multi_, &count)) {
        return message->data.result;
      }
      throw_if_abandoned(is_abandoned);
      if (progress_bytes_ >= kLeastProgressBytes) {
        progress_bytes_ = 0;
        deadline = Clock::now() + request_.timeout;
      } else if (Clock::now() > deadline) {
        return std::nullopt;
      }
      curl_.multi_poll(multi_, nullptr, 0, kPollMilliseconds, nullptr);
    }
  }

  /// The library's detailed text may quote a proxy's password, so only that on certificates is
  /// used.
  void judge_failure(CURLcode code) {
    response_.cause = curl_.easy_strerror(code);
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        fail(ErrorKind::System,
             "the certificate of {} is not trusted: {} (to trust your own authority, name its "
             "file in SSL_CERT_FILE)",
             request_.url.host, error_text_.data());
      case CURLE_BAD_FUNCTION_ARGUMENT:
      case CURLE_NOT_BUILT_IN:
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL:
        fail(ErrorKind::System, "cannot ask {}: {}", request_.url.host, response_.cause);
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
      case CURLE_SSL_CONNECT_ERROR:
        response_.ending = HttpResponse::Ending::Unreachable;
        break;
      default:
        response_.ending = HttpResponse::Ending::Cut;
    }
  }

  /// No exception may pass through libcurl.
  template <bool (CurlTransfer::*kTake)(std::string_view)>
  static std::size_t call_back(char* data, std::size_t size, std::size_t count, void* self) {
    auto& transfer = *static_cast<CurlTransfer*>(self);
    try {
      transfer.progress_bytes_ += static_cast<std::int64_t>(size * count);
      return (transfer.*kTake)({data, size * count}) ? size * count : 0;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return 0;
    }
  }

  bool take_header(std::string_view line) {
    constexpr std::int64_t kMostHeaderBytes = kMiB;
    header_bytes_ += std::ssize(line);
    if (line.starts_with("HTTP/")) {
      const std::vector<std::string_view> words = words_of(trimmed(line));
      response_.headers.clear();
      response_.status = static_cast<int>(to_integer(words.size() > 1 ? words[1] : "").value_or(0));
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      const std::string name = lower_case(line.substr(0, colon));
      std::string& value = response_.headers[name];
      value = name == "link" && !value.empty() ? value + ", " : "";
      value += trimmed(line.substr(colon + 1));
    }
    return header_bytes_ <= kMostHeaderBytes;
  }

  bool take_body(std::string_view bytes) {
    has_sink_ended_ = !sink_(response_, std::as_bytes(std::span(bytes)));
    return !has_sink_ended_;
  }

  const Curl& curl_ = curl();
  const HttpRequest& request_;
  const BodySink& sink_;
  Trust trust_;
  CURL* easy_ = curl_.easy_init();
  CURLM* multi_ = nullptr;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  HttpResponse response_;
  std::int64_t header_bytes_ = 0;
  /// Since the deadline was last moved.
  std::int64_t progress_bytes_ = 0;
  bool has_sink_ended_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

HttpResponse send_by_curl(const HttpRequest& request, const BodySink& sink,
                          const std::atomic<bool>& is_abandoned) {
  const SigpipeGuard guard;
  static std::atomic<bool> needs_bundles{false};
  if (request.url.scheme == "https" && !needs_bundles) {
    if (auto response = CurlTransfer(request, sink, Trust::FolderAlone).run(is_abandoned)) {
      return std::move(*response);
    }
    needs_bundles = true;
  }
  return *CurlTransfer(request, sink, Trust::FolderAndBundles).run(is_abandoned);
}

void throw_if_abandoned(const std::atomic<bool>& is_abandoned) {
  throw_if_cancelled();
  if (is_abandoned) {
    fail(ErrorKind::Cancelled, "cancelled");
  }
}

}  // namespace tenspect
