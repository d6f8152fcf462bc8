#include "io/remote/http.hpp"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/environment.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

using namespace std::chrono_literals;
using Ending = HttpResponse::Ending;
using WaitClock = std::chrono::steady_clock;

constexpr int kMostRedirects = 10;
constexpr std::size_t kMostErrorBodyBytes = 64 << 10;
constexpr Limit kListingPageLimit{"one page of a listing in bytes", 64 * kMiB};

/// As the Hub's client has. A stall or a host that cannot be reached counts as two.
constexpr int kMostAttempts = 6;
/// It doubles, so the five waits add up to 8 seconds at most.
constexpr std::chrono::milliseconds kFirstBackOff = 250ms;
/// The Hub counts requests in windows of five minutes.
constexpr std::chrono::seconds kMostWaiting = 310s;
constexpr std::chrono::milliseconds kWaitStep = 20ms;

std::atomic<WaitClock::time_point> last_wait_end;

bool is_redirect(const HttpResponse& response) {
  const int status = response.status;
  return (status == 301 || status == 302 || status == 303 || status == 307 || status == 308) &&
         !response.header("location").empty();
}

bool is_busy(int status) {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

/// From `RateLimit: "api";r=0;t=55`, with a second to spare as its time is rounded, or from
/// `Retry-After: 55`.
std::optional<std::chrono::seconds> stated_wait(const HttpResponse& response) {
  const std::string limit = response.header("ratelimit");
  std::optional<std::int64_t> seconds;
  bool is_used_up = false;
  for (const std::string_view part : words_of(limit, ';')) {
    const std::string_view item = trimmed(part.substr(0, part.find(',')));
    is_used_up = is_used_up || item == "r=0";
    if (is_used_up && !seconds && item.starts_with("t=")) {
      seconds = to_integer(item.substr(2));
    }
  }
  const bool is_limited = response.status == 429 && seconds;
  seconds = is_limited ? seconds : to_integer(response.header("retry-after"));
  if (!seconds || *seconds < 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(std::min<std::int64_t>(*seconds, INT32_MAX) + (is_limited ? 1 : 0));
}

std::string trouble_text(const HttpAnswer& answer) {
  const std::string& host = answer.request.url.host;
  const HttpResponse& response = answer.response;
  switch (response.ending) {
    case Ending::Unreachable:
      return fmt::format("cannot reach {}: {}", host, response.cause);
    case Ending::Cut:
      return fmt::format("the connection to {} was cut: {}", host, response.cause);
    case Ending::Stalled:
      return fmt::format("timed out, as {} stalled for {:g} s", host,
                         std::chrono::duration<double>(answer.request.timeout).count());
    case Ending::Complete:
      break;
  }
  return fmt::format("{} {} (HTTP {})", host,
                     response.status == 429 ? "limits the rate of requests" : "is busy or failing",
                     response.status);
}

/// From a half to all of the full time, so that many requests do not come back together.
std::chrono::milliseconds back_off(int spent) {
  thread_local std::minstd_rand random(std::random_device{}());
  const std::chrono::milliseconds full = kFirstBackOff * (1 << (spent - 1));
  return std::chrono::milliseconds(
      std::uniform_int_distribution<std::int64_t>(full.count() / 2, full.count())(random));
}

}  // namespace

HttpAnswer follow_redirects(const Transport& transport, HttpRequest request, const BodySink& sink,
                            const std::atomic<bool>& is_abandoned, Redirects redirects) {
  HttpAnswer answer{std::move(request)};
  const auto take = [&](const HttpResponse& response, std::span<const std::byte> bytes) {
    count_transfer({.bytes = std::ssize(bytes)});
    if (response.is_success()) {
      return sink(response, bytes);
    }
    answer.error_body += text_of(bytes);
    return answer.error_body.size() < kMostErrorBodyBytes;
  };
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    throw_if_abandoned(is_abandoned);
    count_transfer({.requests = 1});
    answer.error_body.clear();
    answer.response = transport(answer.request, take, is_abandoned);
    if (answer.linked_etag.empty()) {
      answer.linked_etag = bare_etag(answer.response.header("x-linked-etag"));
    }
    if (answer.response.ending != Ending::Complete || !is_redirect(answer.response)) {
      return answer;
    }
    Url& url = answer.request.url;
    std::optional<Url> next = url.followed(answer.response.header("location"));
    if (!next || (url.scheme == "https" && next->scheme != "https")) {
      fail(ErrorKind::System, "{} redirects to a URL that is not {}, which is not followed",
           url.host, url.scheme == "https" ? "https" : "http or https");
    }
    if (next->origin() == url.origin()) {
      next->user = url.user;
    } else if (redirects == Redirects::WithinOrigin) {
      return answer;
    } else {
      answer.request.credentials = {};
    }
    url = std::move(*next);
  }
  fail(ErrorKind::System, "{} redirects more than {} times", answer.request.url.host,
       kMostRedirects);
}

bool Retries::should_repeat(const Resource& resource, const HttpAnswer& answer) {
  const HttpResponse& response = answer.response;
  ++attempt_count_;
  if (response.ending == Ending::Complete && !is_busy(response.status)) {
    return !response.is_success() && resource.take_refusal && resource.take_refusal(answer) &&
           ++spent_ < kMostAttempts;
  }
  const bool is_silent =
      response.ending == Ending::Stalled || response.ending == Ending::Unreachable;
  spent_ += is_silent ? 2 : 1;
  if (spent_ >= kMostAttempts) {
    throw SpentRetries(fmt::format(
        "{}; gave up after {} attempts{}", trouble_text(answer), attempt_count_,
        response.ending == Ending::Stalled ? " (TENSPECT_TIMEOUT sets the seconds)" : ""));
  }
  const std::optional<std::chrono::seconds> stated = stated_wait(response);
  if (stated && waited_ + *stated > kMostWaiting) {
    fail(ErrorKind::System, "{}, and asks for a wait of {} s; try again then", trouble_text(answer),
         count_text(stated->count()));
  }
  wait(stated ? *stated : back_off(spent_));
  return true;
}

void Retries::wait(std::chrono::milliseconds time) {
  waited_ += time;
  const WaitClock::time_point end = WaitClock::now() + time;
  last_wait_end = std::max(last_wait_end.load(), end);
  while (WaitClock::now() < end) {
    throw_if_abandoned(is_abandoned_);
    std::this_thread::sleep_for(kWaitStep);
  }
}

std::chrono::seconds retry_wait_left() {
  return std::max(std::chrono::ceil<std::chrono::seconds>(last_wait_end.load() - WaitClock::now()),
                  0s);
}

Document fetch_document(const Resource& resource, const std::atomic<bool>& is_abandoned,
                        Redirects redirects) {
  Document document;
  const auto take = [&](const HttpResponse&, std::span<const std::byte> bytes) {
    require_within(kListingPageLimit, std::ssize(document.body) + std::ssize(bytes));
    document.body += text_of(bytes);
    return true;
  };
  Retries retries(is_abandoned);
  do {
    document.body.clear();
    document.answer =
        follow_redirects(resource.transport, resource.request(), take, is_abandoned, redirects);
  } while (retries.should_repeat(resource, document.answer));
  return document;
}

void fail_refused(const HttpAnswer& answer, std::string_view denial_advice) {
  const int status = answer.response.status;
  const Url& url = answer.request.url;
  if (status == 404 || status == 410) {
    fail(ErrorKind::NotFound, "cannot open: {} has no such file (HTTP {})", url.host, status);
  }
  if (status == 401 || status == 403) {
    fail(ErrorKind::System, "access is denied by {} (HTTP {}; {})", url.host, status,
         !denial_advice.empty() ? denial_advice
         : !url.query.empty()   ? "a signed URL may have expired"
         : !url.user.empty()    ? "check the user and the password"
         : status == 401        ? "a user and a password go in the URL, as USER:PASSWORD@HOST"
                                : "some servers say so of a missing file too");
  }
  fail(ErrorKind::System, "{} refuses the request (HTTP {})", url.host, status);
}

std::chrono::milliseconds stall_timeout(const char* own_variable) {
  // As the Hub's client has.
  constexpr std::chrono::seconds kUsual = 10s;
  constexpr double kLongestSeconds = 86'400;
  for (const char* const name : {"TENSPECT_TIMEOUT", own_variable}) {
    if (const auto text = name == nullptr ? std::nullopt : first_variable({name})) {
      char* end = nullptr;
      const double seconds = std::strtod(text->c_str(), &end);
      if (*end != '\0' || !(seconds > 0)) {
        fail(ErrorKind::BadUsage, "{} is '{}', which is no number of seconds above 0", name,
             excerpt(*text));
      }
      return std::chrono::milliseconds(
          static_cast<std::int64_t>(1000 * std::min(seconds, kLongestSeconds)));
    }
  }
  return kUsual;
}

std::string bare_etag(std::string etag) {
  etag.erase(0, etag.starts_with("W/") ? 2 : 0);
  std::erase(etag, '"');
  return etag;
}

}  // namespace tenspect
