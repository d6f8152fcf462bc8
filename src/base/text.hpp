#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

/// Without ASCII white space at either end.
[[nodiscard]] std::string_view trimmed(std::string_view text);
/// ASCII letters only.
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string joined(std::span<const std::string> parts, std::string_view separator);
/// At most `max_bytes` of `text`, then "...": for quoting input of any size in a message.
[[nodiscard]] std::string excerpt(std::string_view text, std::size_t max_bytes = 60);

/// A whole decimal integer with an optional sign; empty if it is not one or does not fit.
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view text);

/// "9,999".
[[nodiscard]] std::string count_text(std::int64_t count);
/// "1 tensor", "1,200 tensors". `noun` takes a plain "s".
[[nodiscard]] std::string count_text(std::int64_t count, std::string_view noun);
/// "24 B", "1.5 MiB".
[[nodiscard]] std::string bytes_text(std::int64_t bytes);

/// Safe on a terminal and on one line: control characters, bidirectional overrides and invalid
/// UTF-8 become escapes such as `\n` and `\x1b`.
[[nodiscard]] std::string printable(std::string_view text);
/// With U+FFFD in place of whatever is not UTF-8.
[[nodiscard]] std::string valid_utf8(std::string_view text);

/// The pieces of `text` between separators, less the empty ones.
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view text, char separator = ' ');

/// `text` as one word of a shell command.
[[nodiscard]] std::string shell_word(const std::string& text);

}  // namespace tenspect
