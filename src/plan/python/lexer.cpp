#include "plan/python/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tenspect {
namespace {

struct Lookalike {
  std::string_view pasted;
  std::string_view meant;
};

/// What web pages and editors put into code. Each stands for one column, as its plain form does.
constexpr std::array<Lookalike, 7> kLookalikes{{{"\u00a0", " "},
                                                {"\u2018", "'"},
                                                {"\u2019", "'"},
                                                {"\u201c", "\""},
                                                {"\u201d", "\""},
                                                {"\u2212", "-"},
                                                {"\r\n", "\n"}}};

/// Each comes before those that it starts with.
constexpr auto kLongSymbols =
    std::to_array<std::string_view>({"...", "\u2026", "**=", "//=", "**", "//",
                                     "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%="});

std::string with_plain_characters(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) {
    text.remove_prefix(3);
  }
  std::string plain;
  while (!text.empty()) {
    const auto* found = std::find_if(kLookalikes.begin(), kLookalikes.end(), [&](const auto& each) {
      return text.starts_with(each.pasted);
    });
    plain += found == kLookalikes.end() ? text.substr(0, 1) : found->meant;
    text.remove_prefix(found == kLookalikes.end() ? 1 : found->pasted.size());
  }
  return plain;
}

bool is_code_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         is_code_digit(letter) || static_cast<unsigned char>(letter) >= 0x80;
}

class CodeScanner {
 public:
  CodeScanner(const Code& code, std::string_view text, std::vector<Token>& tokens)
      : code_(code), text_(text), tokens_(tokens) {}

  void scan() {
    while (next_ < text_.size()) {
      const char letter = text_[next_];
      if (letter == '#') {
        next_ = std::min(text_.find('\n', next_), text_.size());
      } else if (at("\\\n")) {
        next_ += 2;
      } else if (at(">>>")) {
        next_ += 3;
      } else if (letter == ';' || (letter == '\n' && open_brackets_ == 0)) {
        take(TokenKind::Break, 1);
      } else if (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') {
        ++next_;
      } else if (letter == '"' || letter == '\'') {
        scan_string();
      } else if (is_code_digit(letter) || (letter == '.' && is_code_digit(peek(1)))) {
        scan_number();
      } else if (is_name_letter(letter) && !at("\u2026")) {
        scan_name();
      } else {
        scan_symbol();
      }
    }
    take(TokenKind::End, 0);
  }

 private:
  [[nodiscard]] bool at(std::string_view text) const {
    return text_.substr(next_).starts_with(text);
  }
  [[nodiscard]] char peek(std::size_t ahead) const {
    return next_ + ahead < text_.size() ? text_[next_ + ahead] : '\0';
  }

  void take(TokenKind kind, std::size_t size) {
    tokens_.push_back({kind, std::string(text_.substr(next_, size)), next_, next_ + size});
    next_ += size;
  }

  void scan_name() {
    if (peek(0) == 'r' && (peek(1) == '"' || peek(1) == '\'')) {
      ++next_;
      return;
    }
    std::size_t size = 1;
    while (is_name_letter(peek(size))) {
      ++size;
    }
    take(TokenKind::Name, size);
  }

  /// Takes whatever clings to the digits too, so that "2x3" is one bad number.
  void scan_number() {
    std::size_t size = 1;
    while (is_name_letter(peek(size)) || peek(size) == '.' ||
           (peek(size) == '-' && peek(size - 1) == 'e')) {
      ++size;
    }
    take(TokenKind::Number, size);
  }

  void scan_string() {
    const std::string triple(3, text_[next_]);
    const std::string quote = at(triple) ? triple : triple.substr(0, 1);
    std::size_t end = next_ + quote.size();
    while (end < text_.size() && !text_.substr(end).starts_with(quote) &&
           (text_[end] != '\n' || quote == triple)) {
      end += text_[end] == '\\' ? 2 : 1;
    }
    if (end >= text_.size() || text_[end] == '\n') {
      take(TokenKind::Symbol, 1);
      code_.fail_at(tokens_.size() - 1, "syntax error: this string is never closed");
    }
    take(TokenKind::String, end + quote.size() - next_);
    std::string& text = tokens_.back().text;
    text = text.substr(quote.size(), text.size() - 2 * quote.size());
  }

  void scan_symbol() {
    const auto* found = std::find_if(kLongSymbols.begin(), kLongSymbols.end(),
                                     [&](std::string_view symbol) { return at(symbol); });
    if (found != kLongSymbols.end()) {
      take(TokenKind::Symbol, found->size());
      return;
    }
    const char letter = text_[next_];
    if (letter == '(' || letter == '[' || letter == '{') {
      ++open_brackets_;
    } else if ((letter == ')' || letter == ']' || letter == '}') && open_brackets_ > 0) {
      --open_brackets_;
    }
    // A line that starts with a dot was pasted out of its brackets, and goes on from the last.
    while (letter == '.' && !tokens_.empty() && tokens_.back().kind == TokenKind::Break &&
           tokens_.back().text == "\n") {
      tokens_.pop_back();
    }
    take(TokenKind::Symbol, 1);
  }

  const Code& code_;
  std::string_view text_;
  std::vector<Token>& tokens_;
  std::size_t next_ = 0;
  std::size_t open_brackets_ = 0;
};

}  // namespace

Code::Code(std::string_view label, std::string_view text) : label_(label) {
  require_within(kCodeLimit, std::ssize(text));
  text_ = with_plain_characters(text);
  CodeScanner(*this, text_, tokens_).scan();
}

std::string Code::spelling(std::size_t first, std::size_t last) const {
  std::string text;
  for (std::size_t index = first; index < last; ++index) {
    const Token& token = tokens_[index];
    if (index > first && token.begin > tokens_[index - 1].end && !text.ends_with('(') &&
        !text.ends_with('[') && token.text != ")" && token.text != "]") {
      text += ' ';
    }
    text.append(text_, token.begin, token.end - token.begin);
  }
  return text;
}

std::size_t Code::indentation(std::size_t token) const {
  const std::string_view before = std::string_view(text_).substr(0, tokens_[token].begin);
  return before.size() - (before.rfind('\n') + 1);
}

std::string Code::position(std::size_t token) const {
  const std::string_view before = std::string_view(text_).substr(0, tokens_[token].begin);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto column = 1 + std::count_if(line.begin(), line.end(), [](char byte) {
                        return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80;
                      });
  if (text_.find('\n') == std::string::npos) {
    return fmt::format("column {}", column);
  }
  return fmt::format("line {}, column {}", 1 + std::count(before.begin(), before.end(), '\n'),
                     column);
}

void Code::fail_at(std::size_t token, std::string_view message) const {
  throw CodeError(fmt::format("{}, {}: {}", label_, position(token), message));
}

}  // namespace tenspect
