#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

inline constexpr Limit kCodeLimit{"code length in bytes", 16 * kKiB};

enum class TokenKind : std::uint8_t {
  Name,
  Number,
  String,
  /// An operator, a bracket, or any character that fits nowhere else.
  Symbol,
  /// A `;`, or a line's end outside brackets.
  Break,
  End,
};

struct Token {
  TokenKind kind = TokenKind::End;
  /// A string's is without its quotes.
  std::string text;
  /// Byte offsets into the code.
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// An error that already says where in the code it is.
class CodeError : public Error {
 public:
  using Error::Error;
};

/// Python code as tokens, without its comments. The last token is `End`.
class Code {
 public:
  /// `label` begins each error, as in "--ops, column 7: ...".
  Code(std::string_view label, std::string_view text);

  [[nodiscard]] const Token& operator[](std::size_t token) const { return tokens_[token]; }
  [[nodiscard]] bool ends_statement(std::size_t token) const {
    return tokens_[token].kind == TokenKind::Break || tokens_[token].kind == TokenKind::End;
  }

  /// The tokens from `first` up to `last`, as written but on one line.
  [[nodiscard]] std::string spelling(std::size_t first, std::size_t last) const;
  /// The bytes before `token` on its line.
  [[nodiscard]] std::size_t indentation(std::size_t token) const;
  /// "column 7", or "line 2, column 7" where there are several lines. Both count from 1.
  [[nodiscard]] std::string position(std::size_t token) const;

  [[noreturn]] void fail_at(std::size_t token, std::string_view message) const;

  /// Runs `work`, and points any `Error` that has no position yet at `token`.
  template <class Work>
  decltype(auto) pointing_at(std::size_t token, Work&& work) const {
    try {
      return std::forward<Work>(work)();
    } catch (const CodeError&) {
      throw;
    } catch (const Error& error) {
      fail_at(token, error.message());
    }
  }

 private:
  std::string label_;
  std::string text_;
  std::vector<Token> tokens_;
};

}  // namespace tenspect
