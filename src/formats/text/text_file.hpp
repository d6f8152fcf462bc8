#pragma once

#include <memory>
#include <string_view>

#include "io/source.hpp"

namespace tenspect {

/// Text in memory, without its byte-order mark. UTF-16 that has one is turned into UTF-8.
class TextFile {
 public:
  /// Throws `Error` if the bytes cannot be read, or are damaged UTF-16.
  explicit TextFile(const Source& source);

  /// A zero byte follows it, so a parser may look one past the end.
  [[nodiscard]] std::string_view text() const noexcept { return text_; }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view text_;
};

/// The start of `source` as `TextFile` would give it, to tell a format by. Damaged UTF-16 gives "".
[[nodiscard]] std::string text_sample(const Source& source, std::int64_t max_bytes);

/// Whether `text` holds a control character that text files do not have.
[[nodiscard]] bool has_binary_bytes(std::string_view text);

}  // namespace tenspect
