#include "io/remote/http_file.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/remote/download.hpp"

namespace tenspect {
namespace {

/// An attempt that is cut after this much has got well on, and the next resumes from there.
constexpr std::int64_t kGoodProgressBytes = 64 * kKiB;

[[noreturn]] void fail_changed(std::string_view sign) {
  fail(ErrorKind::System, "the file changed while it was being read ({}); run the command again",
       sign);
}

bool differ(const std::string& first, const std::string& second) {
  return !first.empty() && !second.empty() && first != second;
}

/// Whether the server has led from a folder's name to the same with a "/".
bool is_folder_redirect(const Url& asked, const Url& reached) {
  return reached.path.ends_with('/') && url_decoded(reached.path) == url_decoded(asked.path) + "/";
}

struct ContentRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t total = 0;
};

std::optional<ContentRange> content_range_of(const HttpResponse& response) {
  static const RE2 kRange(R"((?i)bytes[ =](\d+)-(\d+)/(\d+))");
  ContentRange range;
  const bool is_valid = RE2::FullMatch(response.header("content-range"), kRange, &range.first,
                                       &range.last, &range.total) &&
                        range.first <= range.last && range.last < range.total;
  return is_valid ? std::optional(range) : std::nullopt;
}

/// Some proxies pass on a range under the status 200, and it must not be taken for the whole file.
bool is_range_answer(const HttpResponse& response) {
  const std::optional<ContentRange> range =
      response.status == 200 ? content_range_of(response) : std::nullopt;
  return response.status == 206 || (range && range->last - range->first + 1 < range->total &&
                                    to_integer(response.header("content-length")) != range->total);
}

/// The file's size, from the refusal of a range.
std::optional<std::int64_t> size_in_refusal(const HttpResponse& response) {
  const std::string range = response.header("content-range");
  return to_integer(std::string_view(range).substr(range.rfind('/') + 1));
}

}  // namespace

/// Takes the body of one answer to a request for `out`, which starts at `offset_bytes`.
class HttpFile::Reception {
 public:
  Reception(std::int64_t offset_bytes, std::span<std::byte> out)
      : offset_bytes_(offset_bytes), out_(out) {}

  bool take(const HttpResponse& response, std::span<const std::byte> bytes) {
    start(response);
    if (download_) {
      download_->append(bytes);
      return true;
    }
    if (std::ssize(bytes) > stated_bytes_ - filled_bytes_) {
      fail(ErrorKind::System, "the server sent more than the range that it stated");
    }
    std::memcpy(out_.data() + filled_bytes_, bytes.data(), bytes.size());
    filled_bytes_ += std::ssize(bytes);
    return true;
  }

  /// Reads the headers of a success, unless it has.
  void start(const HttpResponse& response) {
    if (std::exchange(has_started_, true)) {
      return;
    }
    if (!is_range_answer(response)) {
      file_bytes_ = to_integer(response.header("content-length"));
      if (offset_bytes_ == 0 && file_bytes_ >= 0 && file_bytes_ <= std::ssize(out_)) {
        stated_bytes_ = *file_bytes_;
      } else {
        download_ = std::make_shared<Download>();
      }
      return;
    }
    const std::optional<ContentRange> range = content_range_of(response);
    if (!range || range->first != offset_bytes_ || range->last - range->first >= std::ssize(out_)) {
      fail(ErrorKind::System, "the server was asked for bytes {}-{}, and sent '{}'", offset_bytes_,
           offset_bytes_ + std::ssize(out_) - 1, excerpt(response.header("content-range")));
    }
    file_bytes_ = range->total;
    stated_bytes_ = range->last + 1 - range->first;
  }

  [[nodiscard]] std::int64_t filled_bytes() const { return filled_bytes_; }
  [[nodiscard]] bool is_short() const { return filled_bytes_ < stated_bytes_; }
  [[nodiscard]] std::optional<std::int64_t> file_bytes() const { return file_bytes_; }
  /// Set if the server ignored the range.
  [[nodiscard]] const std::shared_ptr<Download>& download() const { return download_; }

 private:
  std::int64_t offset_bytes_;
  std::span<std::byte> out_;
  bool has_started_ = false;
  std::optional<std::int64_t> file_bytes_;
  std::int64_t stated_bytes_ = 0;
  std::int64_t filled_bytes_ = 0;
  std::shared_ptr<Download> download_;
};

Fetched HttpFile::fetch(std::int64_t offset_bytes, std::span<std::byte> out,
                        const std::atomic<bool>& is_abandoned) {
  const int failure_count = first_failure_count_;
  std::unique_lock first_fetch(first_fetch_mutex_);
  if (has_been_read_) {
    first_fetch.unlock();
    return fetch_range(offset_bytes, out, is_abandoned);
  }
  if (failure_count != first_failure_count_) {
    throw Error(*first_failure_);
  }
  try {
    if (SourcePtr copy = file_.find_local_copy ? file_.find_local_copy(is_abandoned) : nullptr) {
      require_version({copy->size_bytes()});
      local_copy_ = std::move(copy);
    }
    Fetched fetched = fetch_range(offset_bytes, out, is_abandoned);
    has_been_read_ = true;
    return fetched;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::NotFound) {
      refusal_ = Refusal::Missing;
    }
    if (error.kind() != ErrorKind::Cancelled) {
      first_failure_ = error;
      ++first_failure_count_;
    }
    throw;
  }
}

Fetched HttpFile::fetch_range(std::int64_t offset_bytes, std::span<std::byte> out,
                              const std::atomic<bool>& is_abandoned) {
  Retries retries(is_abandoned);
  bool may_use_target = true;
  while (true) {
    std::unique_lock lock(mutex_);
    if (local_copy_) {
      return {local_copy_->size_bytes(), local_copy_};
    }
    const bool uses_target = may_use_target && target_;
    HttpRequest request = uses_target ? *target_ : file_.resource.request();
    lock.unlock();
    request.range = {offset_bytes, offset_bytes + std::ssize(out)};
    Reception reception(offset_bytes, out);
    HttpAnswer answer = follow_redirects(
        file_.resource.transport, request,
        [&](const HttpResponse& head, auto bytes) { return reception.take(head, bytes); },
        is_abandoned);
    HttpResponse& response = answer.response;
    if (is_folder_redirect(request.url, answer.request.url)) {
      is_folder_ = true;
      fail(ErrorKind::NotFound, "cannot open: it is a folder");
    }
    if (response.status == 416 && offset_bytes == 0) {
      // Only an empty file has no first byte, but some servers refuse a range that passes the end.
      const std::int64_t size_bytes = size_in_refusal(response).value_or(0);
      if (size_bytes < 0 || size_bytes >= std::ssize(out)) {
        fail_refused(answer);
      }
      require_version({size_bytes});
      if (size_bytes == 0) {
        return {};
      }
      out = out.first(static_cast<std::size_t>(size_bytes));
      continue;
    }
    if (response.is_success() &&
        (response.ending == HttpResponse::Ending::Complete || reception.filled_bytes() > 0)) {
      reception.start(response);
      require_version({reception.file_bytes(), bare_etag(response.header("etag")),
                       answer.linked_etag, response.header("last-modified")});
      if (response.ending == HttpResponse::Ending::Complete && reception.is_short()) {
        response.ending = HttpResponse::Ending::Cut;
        response.cause = "the answer is shorter than its range";
      }
      lock.lock();
      if (answer.request.url.text() != request.url.text()) {
        target_ = answer.request;
      }
      lock.unlock();
    }
    // A signed address that a redirect gave expires, and a new redirect gives another.
    if (uses_target && response.status >= 400 && response.status <= 410) {
      may_use_target = false;
      continue;
    }
    if (is_range_answer(response)) {
      offset_bytes += reception.filled_bytes();
      out = out.subspan(static_cast<std::size_t>(reception.filled_bytes()));
      if (reception.filled_bytes() >= kGoodProgressBytes) {
        retries.note_progress();
      }
      if (reception.filled_bytes() > 0 && (out.empty() || offset_bytes == reception.file_bytes())) {
        return {*reception.file_bytes()};
      }
    }
    if (retries.should_repeat(file_.resource, answer)) {
      continue;
    }
    if (!response.is_success()) {
      fail_on(answer);
    }
    if (const std::shared_ptr<Download>& download = reception.download()) {
      download->finish();
      require_version({download->size_bytes()});
      lock.lock();
      local_copy_ = download;
    } else if (!is_range_answer(response)) {
      return {*reception.file_bytes()};
    }
    // Else the server gives less than a whole range at a time.
  }
}

void HttpFile::fail_on(const HttpAnswer& answer) {
  const int status = answer.response.status;
  const bool is_missing = status == 404 || status == 410;
  const std::lock_guard lock(mutex_);
  if (file_.version.size_bytes && (is_missing || status == 416)) {
    fail_changed(is_missing ? "it is gone" : "it is shorter");
  }
  if (!file_.version.size_bytes && status == 403) {
    refusal_ = Refusal::Denied;
  }
  fail_refused(answer, file_.resource.denial_advice);
}

void HttpFile::require_version(const FileVersion& version) {
  const std::lock_guard lock(mutex_);
  FileVersion& known = file_.version;
  if (known.size_bytes && version.size_bytes && known.size_bytes != version.size_bytes) {
    fail_changed(fmt::format("it had {}, and now has {}", count_text(*known.size_bytes, "byte"),
                             count_text(*version.size_bytes)));
  }
  // The best sign that both have decides: mirrors of one content differ in the lesser ones.
  for (std::string FileVersion::*const sign :
       {&FileVersion::linked_etag, &FileVersion::etag, &FileVersion::modified}) {
    if (differ(known.*sign, version.*sign)) {
      fail_changed(sign == &FileVersion::modified ? "it has another date" : "it has another ETag");
    }
    if (!(version.*sign).empty() && !(known.*sign).empty()) {
      break;
    }
  }
  known.size_bytes = version.size_bytes ? version.size_bytes : known.size_bytes;
  for (std::string FileVersion::*const sign :
       {&FileVersion::linked_etag, &FileVersion::etag, &FileVersion::modified}) {
    known.*sign = (version.*sign).empty() ? known.*sign : version.*sign;
  }
}

}  // namespace tenspect
