#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/digits.hpp"
#include "plan/python/syntax/source.hpp"

namespace tenspect::syntax {

enum class TokenKind : std::uint8_t { Name, Keyword, Number, String, Symbol, Newline, End };

struct Token {
  /// As written, a string's prefix and quotes included. Empty for `Newline` and `End`.
  std::string_view text;
  TokenKind kind = TokenKind::End;
  std::uint32_t begin = 0;
  std::uint32_t line = 1;

  [[nodiscard]] std::uint32_t end() const {
    return begin + static_cast<std::uint32_t>(text.size());
  }
};

/// Every character past ASCII counts as a letter.
[[nodiscard]] constexpr bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         is_decimal_digit(letter) || static_cast<unsigned char>(letter) >= 0x80;
}

/// How a string literal opens.
struct StringOpening {
  bool is_raw = false;
  bool is_bytes = false;
  bool is_formatted = false;
  /// One quote or three.
  std::string_view quotes;
  std::size_t prefix_size = 0;
};

/// Of the string whose first quote is at `quote`.
[[nodiscard]] StringOpening string_opening(std::string_view text, std::size_t quote);
/// The byte after that string; `npos` if it is never closed.
[[nodiscard]] std::size_t end_of_string(std::string_view text, std::size_t quote);

/// Gives tokens one at a time, and is cheap to copy, which is how the parser looks ahead. There
/// are no tokens for indentation: `indentation` gives that of the line being read.
class Lexer {
 public:
  /// At the start of the first line that holds code.
  explicit Lexer(const Source& source);

  Token next();
  /// In columns; a tab goes to the next multiple of 8. After a `Newline`, it is the next line's.
  [[nodiscard]] std::uint32_t indentation() const { return indentation_; }

  /// Goes to `offset`, on the same line.
  void move_to(std::size_t offset) { offset_ = offset; }
  /// Goes to `offset`, on `line`, as if inside brackets: for a field of an f-string.
  void enter_field(std::size_t offset, std::uint32_t line);
  /// From the start of a line, passes it and the next ones that are indented as far, several times
  /// faster than `next` would. Gives the end of their last token, or does nothing if their quotes
  /// or brackets do not pair up.
  std::optional<std::uint32_t> skip_block();

 private:
  [[nodiscard]] char at(std::size_t offset) const {
    return offset < text_.size() ? text_[offset] : '\0';
  }
  void skip_blank_lines();
  [[nodiscard]] bool line_goes_on() const;
  bool pass_string(std::size_t quote);
  Token take(TokenKind kind, std::size_t end);
  Token word();
  Token string(std::size_t quote);
  Token number();
  Token symbol();

  const Source* source_;
  std::string_view text_;
  std::size_t offset_ = 0;
  std::uint32_t line_ = 1;
  std::uint32_t indentation_ = 0;
  std::int64_t open_brackets_ = 0;
  bool line_has_token_ = false;
};

/// Throws "syntax error: `message`" at `offset`.
[[noreturn]] void fail_syntax(const Source& source, std::size_t offset, std::string_view message);

}  // namespace tenspect::syntax
