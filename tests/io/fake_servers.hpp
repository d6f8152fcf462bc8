#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/byte_order.hpp"
#include "io/remote/remote_store.hpp"
#include "support/files.hpp"
#include "tenspect/context.hpp"

namespace tenspect::test {

struct FakeReply {
  HttpResponse response;
  std::string body;
};

/// The whole network, in this process, with an empty home folder and none of the user's settings.
class FakeServers {
 public:
  FakeServers() {
    for (const char* const name : {"HF_ENDPOINT",
                                   "HF_HOME",
                                   "HF_HUB_CACHE",
                                   "HUGGINGFACE_HUB_CACHE",
                                   "HF_TOKEN",
                                   "HUGGING_FACE_HUB_TOKEN",
                                   "HF_TOKEN_PATH",
                                   "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                                   "HF_HUB_OFFLINE",
                                   "TRANSFORMERS_OFFLINE",
                                   "XDG_CACHE_HOME",
                                   "AWS_ACCESS_KEY_ID",
                                   "AWS_SECRET_ACCESS_KEY",
                                   "AWS_SESSION_TOKEN",
                                   "AWS_SECURITY_TOKEN",
                                   "AWS_REGION",
                                   "AWS_DEFAULT_REGION",
                                   "AWS_PROFILE",
                                   "AWS_DEFAULT_PROFILE",
                                   "AWS_CONFIG_FILE",
                                   "AWS_SHARED_CREDENTIALS_FILE",
                                   "AWS_ENDPOINT_URL",
                                   "AWS_ENDPOINT_URL_S3",
                                   "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}) {
      set_variable(name, "");
    }
    set_variable("HOME", home.root());
  }
  FakeServers(const FakeServers&) = delete;
  FakeServers& operator=(const FakeServers&) = delete;

  ~FakeServers() {
    for (const auto& [name, value] : old_variables_) {
      value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
    }
  }

  void set_variable(const std::string& name, const std::string& value) {
    const char* const old = std::getenv(name.c_str());
    old_variables_.try_emplace(name,
                               old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    ::setenv(name.c_str(), value.c_str(), 1);
  }

  /// Runs `work` in a new context that reaches only these servers. `requests` starts afresh.
  Transfer run(const std::function<void()>& work) {
    requests.clear();
    Context context(3);
    context.run([&] {
      use_transport([this](const HttpRequest& request, const BodySink& sink, const auto&) {
        std::unique_lock lock(mutex_);
        requests.push_back(request);
        std::optional<FakeReply> reply = intercept ? intercept(request) : std::nullopt;
        reply = reply ? reply : file_reply(request);
        lock.unlock();
        if (!reply->body.empty() && request.method == HttpRequest::Method::Get) {
          sink(reply->response, bytes_of(reply->body));
        }
        return reply->response;
      });
      work();
    });
    return context.transfer();
  }

  /// As a server with ranges gives it.
  [[nodiscard]] FakeReply file_reply(const HttpRequest& request) const {
    const auto file = files.find(request.url.origin() + request.url.path);
    if (file == files.end()) {
      return {{404}};
    }
    const std::string& content = file->second;
    if (!request.range) {
      return {{200}, content};
    }
    const std::int64_t begin = request.range->begin;
    const std::int64_t end = std::min(request.range->end, std::ssize(content));
    if (begin >= end) {
      return {{416}};
    }
    return {
        {206, {{"content-range", fmt::format("bytes {}-{}/{}", begin, end - 1, content.size())}}},
        content.substr(begin, end - begin)};
  }

  TemporaryFolder home;
  /// By their URLs, without a query.
  std::map<std::string, std::string> files;
  /// Answers in place of `files`, if it gives a reply. It sees one request at a time.
  std::function<std::optional<FakeReply>(const HttpRequest&)> intercept;
  std::vector<HttpRequest> requests;

 private:
  std::mutex mutex_;
  std::map<std::string, std::optional<std::string>> old_variables_;
};

inline FakeReply redirect_to(const std::string& location) {
  return {{302, {{"location", location}}}};
}

}  // namespace tenspect::test
