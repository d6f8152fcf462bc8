#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/source.hpp"

namespace tenspect {

/// UTF-8 text in memory, without its byte-order mark.
class TextFile {
 public:
  /// Throws `Error` if the bytes cannot be read, or start as no UTF-8 text does.
  explicit TextFile(const Source& source);

  /// A zero byte follows it, so a parser may look one past the end.
  [[nodiscard]] std::string_view text() const noexcept { return text_; }

 private:
  std::shared_ptr<std::byte> memory_;
  std::string_view text_;
};

/// The start of `source` as `TextFile` would give it, to tell a format by.
[[nodiscard]] std::string text_sample(const Source& source, std::int64_t max_bytes);

/// Whether `text` holds a control character that text files do not have.
[[nodiscard]] bool has_binary_bytes(std::string_view text);
/// Throws an `Error` that says what to do if it does.
void require_text(std::string_view text);

}  // namespace tenspect
