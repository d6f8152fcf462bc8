#include "io/url.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/environment.hpp"
#include "io/store.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kSecretMark = "***";
/// What RFC 3986 allows in a path or a query, with the escapes that are there already.
constexpr std::string_view kUrlPunctuation = "%!$&'()*+,;=:@/?";
constexpr std::string_view kEscapingAdvice =
    "in a password, write / as %2F, ? as %3F and # as %23; after the host, write @ as %40";

bool is_alphanumeric_or(unsigned char character, std::string_view others) {
  return (character < 0x80 && std::isalnum(character) != 0) ||
         others.find(static_cast<char>(character)) != std::string_view::npos;
}

/// Removes from `text` its first `mark` and all after it, and returns what followed the mark.
std::string_view cut_at(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  const std::string_view rest = at == std::string_view::npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

Url split_url(std::string_view text) {
  Url url;
  const std::size_t scheme_end = text.find("://");
  url.scheme = lower_case(text.substr(0, scheme_end));
  text.remove_prefix(scheme_end + 3);
  cut_at(text, '#');
  url.query = cut_at(text, '?');
  std::string_view authority = text.substr(0, text.find('/'));
  url.path = text.substr(authority.size());
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    url.user = authority.substr(0, at);
    authority.remove_prefix(at + 1);
  }
  url.host = authority;
  return url;
}

bool is_plain_host(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']')) {
    if (host.find_first_not_of("0123456789", colon + 1) != std::string_view::npos) {
      return false;
    }
    host = host.substr(0, colon);
  }
  const std::string_view others = host.starts_with('[') ? "[]:." : "-._";
  return !host.empty() && std::ranges::all_of(host, [&](unsigned char character) {
    return character >= 0x80 || is_alphanumeric_or(character, others);
  });
}

bool is_secret_mark(std::string_view user) {
  return user.starts_with(kSecretMark) &&
         user.find_first_not_of("0123456789", kSecretMark.size()) == std::string_view::npos;
}

/// Whether `text`, which is `url` as typed, leaves no telling where a password ends. One with a
/// "/", a "?" or a "#" in it runs on to a later "@", and its start may pass for a host and a port.
bool may_hide_password(const Url& url, std::string_view text) {
  if (!is_plain_host(url.host)) {
    return true;
  }
  const std::size_t authority_end = text.find_first_of("/?#", text.find("://") + 3);
  if (text.find('@', authority_end) == std::string_view::npos || is_secret_mark(url.user)) {
    return false;
  }
  static const RE2 kNoUser(R"((?i)(localhost|\d+\.\d+\.\d+\.\d+|\[.*\])(:\d+)?|[^:]+\.[^:]+)",
                           RE2::Latin1);
  return !url.user.empty() || !RE2::FullMatch(url.host, kNoUser);
}

/// The users and queries that keys stand for. The mark of the first is "***", then "***2".
class UrlSecrets {
 public:
  static UrlSecrets& instance() {
    static UrlSecrets secrets;
    return secrets;
  }

  std::string mark_for(const Url& url) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = marks_.try_emplace({url.origin(), url.user, url.query});
    if (is_new) {
      const std::size_t number = ++count_by_origin_[url.origin()];
      entry->second = std::string(kSecretMark) + (number > 1 ? std::to_string(number) : "");
      secrets_[{url.origin(), entry->second}] = {url.user, url.query};
    }
    return entry->second;
  }

  /// False if the user of `url` is no mark that was given for its origin.
  bool restore(Url& url) {
    const std::lock_guard lock(mutex_);
    const auto found = secrets_.find({url.origin(), url.user});
    if (found != secrets_.end()) {
      std::tie(url.user, url.query) = found->second;
    }
    return found != secrets_.end();
  }

 private:
  using Pair = std::pair<std::string, std::string>;

  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, std::string>, std::string> marks_;
  std::map<Pair, Pair> secrets_;
  std::map<std::string, std::size_t> count_by_origin_;
};

/// Empty unless it is the page of a repository, a folder or a file, as a browser shows it.
std::optional<std::string> hub_key_of_page(const Url& url) {
  constexpr std::string_view kHub = "https://huggingface.co";
  if (url.origin() != kHub || !url.user.empty() ||
      !first_variable({"HF_ENDPOINT"}).value_or(std::string(kHub)).starts_with(kHub)) {
    return std::nullopt;
  }
  const std::vector<std::string_view> parts = words_of(url.path, '/');
  const std::size_t id_size =
      !parts.empty() && (parts[0] == "datasets" || parts[0] == "spaces") ? 3 : 2;
  const bool has_revision =
      parts.size() >= id_size + 2 &&
      (parts[id_size] == "blob" || parts[id_size] == "resolve" || parts[id_size] == "tree");
  if (!has_revision && parts.size() != id_size) {
    return std::nullopt;
  }
  std::string key = "hf:/";
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i == id_size + 1) {
      key += parts[i] == "main" ? "" : "@" + std::string(parts[i]);
    } else if (i != id_size) {
      key += "/" + url_decoded(parts[i]);
    }
  }
  return key;
}

}  // namespace

std::optional<Url> Url::of_web(std::string_view text) {
  if (!is_web_url(text)) {
    return std::nullopt;
  }
  Url url = split_url(text);
  url.path = url_encoded(url.path, kUrlPunctuation);
  url.query = url_encoded(url.query, std::string(kUrlPunctuation) + "[]");
  return is_plain_host(url.host) ? std::optional(std::move(url)) : std::nullopt;
}

Url Url::of_endpoint(std::string_view text, std::string_view setting) {
  std::optional<Url> url = of_web(text);
  if (!url || may_hide_password(*url, text)) {
    fail(ErrorKind::BadUsage, "{} is not an http or https URL with a plain host ({})", setting,
         kEscapingAdvice);
  }
  url->path.resize(url->path.find_last_not_of('/') + 1);
  return std::move(*url);
}

std::string Url::origin() const {
  const std::string_view usual_port = scheme == "https" ? ":443" : ":80";
  const std::size_t size = host.size() - (host.ends_with(usual_port) ? usual_port.size() : 0);
  return scheme + "://" + lower_case(host.substr(0, size));
}

std::string Url::text() const {
  return scheme + "://" + host + (path.empty() ? "/" : path) + (query.empty() ? "" : "?" + query);
}

std::optional<Url> Url::followed(std::string_view reference) const {
  const std::string folder = path.empty() ? "/" : path.substr(0, path.rfind('/') + 1);
  const std::string start = is_url(reference)             ? ""
                            : reference.starts_with("//") ? scheme + ":"
                            : reference.starts_with('/')  ? origin()
                            : reference.starts_with('?')  ? origin() + path
                                                          : origin() + folder;
  std::optional<Url> url = of_web(start + std::string(reference));
  if (!url) {
    return std::nullopt;
  }
  url->user.clear();
  // RFC 3986, 5.2.4.
  const std::string written = std::exchange(url->path, {});
  for (std::string_view rest = written; !rest.empty();) {
    const std::string_view segment = rest.substr(0, rest.find('/', 1));
    rest.remove_prefix(segment.size());
    if (segment == "/..") {
      url->path.resize(url->path.empty() ? 0 : url->path.rfind('/'));
    }
    url->path += segment != "/." && segment != "/.." ? segment : rest.empty() ? "/" : "";
  }
  return url;
}

bool is_web_url(std::string_view path) {
  if (!path.starts_with('h') && !path.starts_with('H')) {
    return false;
  }
  const std::string start = lower_case(path.substr(0, 8));
  return start.starts_with("http://") || start == "https://";
}

std::string url_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (is_alphanumeric_or(code, "-._~") || kept.find(character) != std::string_view::npos) {
      encoded += character;
    } else {
      encoded += fmt::format("%{:02X}", code);
    }
  }
  return encoded;
}

std::string url_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char code = 0;
    const bool is_escape =
        text[0] == '%' && text.size() >= 3 &&
        std::from_chars(text.data() + 1, text.data() + 3, code, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(code) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

std::string as_part_of_web_key(std::string_view name) {
  std::string part;
  for (const char& character : name) {
    const std::string_view one(&character, 1);
    part += one.find_first_of("%?#@") == 0 ? url_encoded(one) : std::string(one);
  }
  return part;
}

std::string key_of_path(const std::string& path) {
  if (!is_url(path)) {
    return path;
  }
  Url url = split_url(path);
  if (url.scheme == "hf" || url.scheme == "s3") {
    // Neither has a user or a query, but other tools take "KEY:SECRET@" before a bucket.
    const std::string rest = path.substr(url.scheme.size() + 3);
    const bool has_user = rest.find_first_of(":@") < rest.find('/');
    return url.scheme + "://" + (has_user ? std::string(kSecretMark) : rest);
  }
  if (may_hide_password(url, path)) {
    return url.scheme + "://" + std::string(kSecretMark);
  }
  if (std::optional<std::string> key = hub_key_of_page(url)) {
    return std::move(*key);
  }
  const bool is_key = url.query.empty() && (url.user.empty() || is_secret_mark(url.user));
  const std::string user = is_key ? url.user : UrlSecrets::instance().mark_for(url);
  return url.scheme + "://" + (user.empty() ? "" : user + "@") + url.host +
         (url.path.empty() ? "/" : url.path);
}

std::size_t path_start_of(std::string_view url) {
  return std::min(url.find('/', url.find("://") + 3), url.size());
}

std::size_t selector_search_start(std::string_view operand) {
  return is_web_url(operand) ? path_start_of(operand)
         : is_url(operand)   ? operand.find("://") + 3
                             : 0;
}

std::string key_of_operand(const std::string& operand) {
  if (!is_url(operand)) {
    return operand;
  }
  const std::size_t split =
      std::min(operand.find("::", selector_search_start(operand)), operand.size());
  // What looks like a selector may be the rest of a password.
  const bool is_unclear = is_web_url(operand) && may_hide_password(split_url(operand), operand);
  const std::string key = key_of_path(is_unclear ? operand : operand.substr(0, split));
  return key.ends_with("://" + std::string(kSecretMark)) ? key : key + operand.substr(split);
}

std::string with_keys_for_urls(std::string word) {
  if (const std::string_view bare = trimmed(word); is_url(bare)) {
    return key_of_operand(std::string(bare));
  }
  for (std::size_t at = 0; (at = word.find_first_of("hH", at)) != std::string::npos; ++at) {
    if (const std::string_view rest = std::string_view(word).substr(at); is_web_url(rest)) {
      // It ends as a path does in code, or in a list of definitions.
      const std::string url(
          rest.substr(0, rest.find_first_of(" \t\r\n\"',;", path_start_of(rest))));
      if (url.find_first_of("@?") != std::string::npos) {
        word.replace(at, url.size(), key_of_operand(url));
      }
    }
  }
  return word;
}

void reject_mistyped_url(const std::string& path) {
  // "NAME:PASSWORD@", with or without a scheme, or a query.
  static const RE2 kSecretStart(R"((?s)([^:?]*:)(?:.*@|/.*[:?]).*|([^?]*\?).*=.*)", RE2::Latin1);
  if (std::string to_user, to_query; RE2::FullMatch(path, kSecretStart, &to_user, &to_query)) {
    throw Error(ErrorKind::NotFound,
                "there is no such path, and it is no URL, which would start as https://HOST does",
                {}, to_user + to_query + std::string(kSecretMark));
  }
}

Url url_of_web_key(const std::string& key) {
  std::optional<Url> url = Url::of_web(key);
  if (!url) {
    fail(ErrorKind::BadUsage, "the URL has no plain host ({})", kEscapingAdvice);
  }
  if (is_secret_mark(url->user) && !UrlSecrets::instance().restore(*url)) {
    fail(ErrorKind::BadUsage,
         "{} stands for a password or a query that is not shown (give the whole URL)", kSecretMark);
  }
  url->query = url_encoded(url->query, std::string(kUrlPunctuation) + "[]");
  return std::move(*url);
}

bool is_interruption(const Error& error) {
  return error.kind() == ErrorKind::Cancelled ||
         (error.kind() == ErrorKind::System && is_url(error.file()));
}

void require_local_output(const std::string& path) {
  if (is_url(path)) {
    throw Error(ErrorKind::BadUsage,
                "an output cannot be a URL (write a local file, and upload it)", {},
                key_of_path(path));
  }
  if (path.find_first_of(":?") != std::string::npos &&
      !disk_store().is_folder(path.substr(0, path.rfind('/') + 1) + ".")) {
    reject_mistyped_url(path);
  }
}

}  // namespace tenspect
