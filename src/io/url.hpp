#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tenspect/error.hpp"

namespace tenspect {

/// A URL without its fragment.
struct Url {
  /// In lower case.
  std::string scheme;
  /// "NAME:PASSWORD", as written.
  std::string user;
  /// With its port, if one is written.
  std::string host;
  /// Empty, or from its first "/" on.
  std::string path;
  /// Without its "?".
  std::string query;

  /// Empty unless `text` is an http or https URL with a plain host.
  [[nodiscard]] static std::optional<Url> of_web(std::string_view text);
  /// A server's address, without a "/" at its end. Throws an `Error` that names the `setting`.
  [[nodiscard]] static Url of_endpoint(std::string_view text, std::string_view setting);

  /// "https://host:port", spelt one way.
  [[nodiscard]] std::string origin() const;
  /// Without the user.
  [[nodiscard]] std::string text() const;
  /// Where a link or a redirect from here leads, without any user that it names.
  [[nodiscard]] std::optional<Url> followed(std::string_view reference) const;
};

[[nodiscard]] bool is_web_url(std::string_view path);

/// Escapes each byte but letters, digits, "-._~" and those in `kept`.
[[nodiscard]] std::string url_encoded(std::string_view text, std::string_view kept = {});
/// A "%" that starts no escape stays.
[[nodiscard]] std::string url_decoded(std::string_view text);
/// A file's name as part of a web key, in which only "%", "?", "#" and "@" are escaped.
[[nodiscard]] std::string as_part_of_web_key(std::string_view name);

/// `path` as it may be shown, which is also its key. A web URL's user, password and query may be
/// secrets, so the process keeps them, and the key has "***@" before its host in their place. A
/// page of the Hub becomes its "hf://" URL. Where it is unclear what is secret, the key is
/// "SCHEME://***", which does not open. Anything else, and a key, stays as it is.
[[nodiscard]] std::string key_of_path(const std::string& path);
/// The same for `FILE` or `FILE::NAME`.
[[nodiscard]] std::string key_of_operand(const std::string& operand);
/// The same for a word of a command, which may be a URL between blanks, or hold some, as
/// "config=@URL" does.
[[nodiscard]] std::string with_keys_for_urls(std::string word);
/// For a local path that leads nowhere: throws an `Error` that shows only its start if it may be a
/// URL with a secret, as one is that pathlib has cut to "https:/".
void reject_mistyped_url(const std::string& path);

/// Where a URL's path starts, after its host or bucket. May be its end.
[[nodiscard]] std::size_t path_start_of(std::string_view url);
/// Where "::" may first start a selector: past a URL's host, which may be "[::1]".
[[nodiscard]] std::size_t selector_search_start(std::string_view operand);

/// What to ask a server for, with the secrets of `key` put back. Throws `Error` if it is malformed.
[[nodiscard]] Url url_of_web_key(const std::string& key);

/// Whether `error` is a cancellation or a server's failure. Neither says anything of a file, so
/// neither is a reason to pass one over.
[[nodiscard]] bool is_interruption(const Error& error);

/// Throws `Error` if `path`, which is to be written, is a URL.
void require_local_output(const std::string& path);

}  // namespace tenspect
