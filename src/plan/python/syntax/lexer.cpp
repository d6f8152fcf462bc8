#include "plan/python/syntax/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/digits.hpp"
#include "base/text.hpp"

namespace tenspect::syntax {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

bool is_keyword(std::string_view word) {
  return word.size() <= std::string_view("continue").size() &&
         std::any_of(kKeywords.begin(), kKeywords.end(), [&](std::string_view keyword) {
           return keyword.front() == word.front() && keyword == word;
         });
}

bool is_quote(char letter) { return letter == '"' || letter == '\''; }
bool opens_bracket(char letter) { return letter == '(' || letter == '[' || letter == '{'; }
bool closes_bracket(char letter) { return letter == ')' || letter == ']' || letter == '}'; }

std::size_t end_of_line(std::string_view text, std::size_t offset) {
  return std::min(text.find('\n', offset), text.size());
}

std::size_t end_of_nested_string(std::string_view text, std::size_t quote, std::int64_t nesting);

/// The byte after the field of an f-string that opens at `brace`.
std::size_t end_of_field(std::string_view text, std::size_t brace, std::int64_t nesting) {
  if (nesting > kNestingLimit.maximum) {
    return kNowhere;
  }
  std::int64_t open_brackets = 0;
  bool in_spec = false;
  for (std::size_t at = brace + 1; at < text.size();) {
    const char letter = text[at];
    if (letter == '}' && open_brackets == 0) {
      return at + 1;
    }
    if (in_spec) {
      at = letter == '{' ? end_of_field(text, at, nesting + 1) : at + 1;
    } else if (is_quote(letter)) {
      at = end_of_nested_string(text, at, nesting + 1);
    } else if (letter == '#') {
      at = end_of_line(text, at);
    } else {
      open_brackets += (opens_bracket(letter) ? 1 : 0) - (closes_bracket(letter) ? 1 : 0);
      in_spec = letter == ':' && open_brackets == 0;
      ++at;
    }
  }
  return kNowhere;
}

std::size_t end_of_nested_string(std::string_view text, std::size_t quote, std::int64_t nesting) {
  const StringOpening opening = string_opening(text, quote);
  const char closer = text[quote];
  for (std::size_t at = quote + opening.quotes.size(); at < text.size();) {
    const char letter = text[at];
    if (letter == closer && text.substr(at).starts_with(opening.quotes)) {
      return at + opening.quotes.size();
    }
    if (letter == '\n' && opening.quotes.size() == 1) {
      return kNowhere;
    }
    if (letter == '\\') {
      // A backslash does not escape a brace.
      at += text.substr(at).starts_with("\\{") ? 1U : 2U;
    } else if (letter == '{' && opening.is_formatted) {
      at = text.substr(at).starts_with("{{") ? at + 2 : end_of_field(text, at, nesting);
    } else {
      ++at;
    }
  }
  return kNowhere;
}

/// The bytes that `skip_block` stops at.
constexpr auto kShapesBlock = [] {
  std::array<bool, 256> table{};
  for (const char letter : std::string_view("\n#\\\"'()[]{}")) {
    table.at(static_cast<unsigned char>(letter)) = true;
  }
  return table;
}();

}  // namespace

StringOpening string_opening(std::string_view text, std::size_t quote) {
  const bool is_triple =
      quote + 2 < text.size() && text[quote + 1] == text[quote] && text[quote + 2] == text[quote];
  StringOpening opening{.quotes = text.substr(quote, is_triple ? 3 : 1)};
  std::size_t size = 0;
  while (size < 3 && size < quote && is_word_letter(text[quote - size - 1])) {
    ++size;
  }
  if (size == 0) {
    return opening;
  }
  const std::string prefix = lower_case(text.substr(quote - size, size));
  for (const std::string_view known : {"r", "u", "b", "f", "br", "rb", "fr", "rf"}) {
    if (prefix == known) {
      opening.is_raw = prefix.find('r') != kNowhere;
      opening.is_bytes = prefix.find('b') != kNowhere;
      opening.is_formatted = prefix.find('f') != kNowhere;
      opening.prefix_size = size;
    }
  }
  return opening;
}

std::size_t end_of_string(std::string_view text, std::size_t quote) {
  return end_of_nested_string(text, quote, 0);
}

void fail_syntax(const Source& source, std::size_t offset, std::string_view message) {
  throw source.error_at(static_cast<std::uint32_t>(offset),
                        Error(ErrorKind::BadUsage, fmt::format("syntax error: {}", message)));
}

Lexer::Lexer(const Source& source) : source_(&source), text_(source.text()) { skip_blank_lines(); }

void Lexer::skip_blank_lines() {
  for (indentation_ = 0; offset_ < text_.size(); ++offset_) {
    const char letter = text_[offset_];
    if (letter == ' ') {
      ++indentation_;
    } else if (letter == '\t') {
      indentation_ = indentation_ / 8 * 8 + 8;
    } else if (letter == '\n' || letter == '\f') {
      line_ += letter == '\n' ? 1 : 0;
      indentation_ = 0;
    } else if (letter == '#') {
      offset_ = end_of_line(text_, offset_) - 1;
    } else {
      return;
    }
  }
  indentation_ = 0;
}

/// A line that starts with `.name` was pasted out of its brackets.
bool Lexer::line_goes_on() const {
  return source_->grammar() == Grammar::Pasted && at(offset_) == '.' &&
         is_word_letter(at(offset_ + 1)) && !is_decimal_digit(at(offset_ + 1));
}

Token Lexer::next() {
  while (offset_ < text_.size()) {
    const char letter = text_[offset_];
    if (letter == ' ' || letter == '\t' || letter == '\f') {
      ++offset_;
    } else if (is_decimal_digit(letter) || (letter == '.' && is_decimal_digit(at(offset_ + 1)))) {
      return number();
    } else if (is_word_letter(letter)) {
      return word();
    } else if (is_quote(letter)) {
      return string(offset_);
    } else if (letter == '#') {
      offset_ = end_of_line(text_, offset_);
    } else if (letter == '\\' && at(offset_ + 1) == '\n') {
      offset_ += 2;
      ++line_;
    } else if (letter != '\n') {
      return symbol();
    } else if (open_brackets_ > 0) {
      ++offset_;
      ++line_;
    } else {
      const Token newline = take(TokenKind::Newline, offset_);
      const std::uint32_t own_indentation = indentation_;
      skip_blank_lines();
      if (!line_goes_on()) {
        line_has_token_ = false;
        return newline;
      }
      indentation_ = own_indentation;
    }
  }
  const Token last =
      take(line_has_token_ && open_brackets_ == 0 ? TokenKind::Newline : TokenKind::End, offset_);
  line_has_token_ = false;
  indentation_ = 0;
  return last;
}

Token Lexer::take(TokenKind kind, std::size_t end) {
  const Token token{text_.substr(offset_, end - offset_), kind, static_cast<std::uint32_t>(offset_),
                    line_};
  offset_ = end;
  line_has_token_ = true;
  return token;
}

Token Lexer::word() {
  std::size_t end = offset_;
  while (is_word_letter(at(end))) {
    ++end;
  }
  if (is_quote(at(end)) && string_opening(text_, end).prefix_size == end - offset_) {
    return string(end);
  }
  return take(
      is_keyword(text_.substr(offset_, end - offset_)) ? TokenKind::Keyword : TokenKind::Name, end);
}

bool Lexer::pass_string(std::size_t quote) {
  const std::size_t end = end_of_string(text_, quote);
  if (end == kNowhere) {
    return false;
  }
  const std::string_view passed = text_.substr(quote, end - quote);
  line_ += static_cast<std::uint32_t>(std::count(passed.begin(), passed.end(), '\n'));
  offset_ = end;
  return true;
}

Token Lexer::string(std::size_t quote) {
  Token token = take(TokenKind::String, offset_);
  if (!pass_string(quote)) {
    fail_syntax(*source_, token.begin, "this string is never closed");
  }
  token.text = text_.substr(token.begin, offset_ - token.begin);
  return token;
}

Token Lexer::number() {
  std::size_t end = offset_;
  const auto pass_digits = [&](std::string_view digits) {
    const std::size_t first = end;
    while (digits.find(at(at(end) == '_' ? end + 1 : end)) != kNowhere) {
      ++end;
    }
    return end > first;
  };
  const auto pass_letter = [&](std::string_view letters) {
    const bool is_there = letters.find(at(end)) != kNowhere;
    end += is_there ? 1 : 0;
    return is_there;
  };
  constexpr std::string_view kDecimal = "0123456789";
  const char base = at(end) == '0' ? static_cast<char>(at(end + 1) | ' ') : '\0';
  bool is_valid = true;
  if (base == 'x' || base == 'o' || base == 'b') {
    end += 2;
    is_valid = pass_digits(base == 'x'   ? "0123456789abcdefABCDEF"
                           : base == 'o' ? "01234567"
                                         : "01");
  } else {
    pass_digits(kDecimal);
    if (pass_letter(".") && is_decimal_digit(at(end))) {
      pass_digits(kDecimal);
    }
    if (const std::size_t mantissa_end = end; pass_letter("eE")) {
      pass_letter("+-");
      end = is_decimal_digit(at(end)) && pass_digits(kDecimal) ? end : mantissa_end;
    }
    pass_letter("jJ");
  }
  std::size_t word_end = end;
  while (is_word_letter(at(word_end))) {
    ++word_end;
  }
  // Python allows `1if x else 2`.
  if (!is_valid || (word_end > end && !is_keyword(text_.substr(end, word_end - end)))) {
    fail_syntax(
        *source_, offset_,
        fmt::format("'{}' is not a number", excerpt(text_.substr(offset_, word_end - offset_))));
  }
  return take(TokenKind::Number, end);
}

Token Lexer::symbol() {
  const char letter = text_[offset_];
  std::size_t end = offset_ + 1;
  if (opens_bracket(letter)) {
    ++open_brackets_;
  } else if (closes_bracket(letter)) {
    open_brackets_ -= open_brackets_ > 0 ? 1 : 0;
  } else if (letter == '.') {
    end += text_.substr(end).starts_with("..") ? 2U : 0U;
  } else if (letter == '-' && at(end) == '>') {
    ++end;
  } else if (letter != ',' && letter != ';' && letter != '~') {
    const bool doubles = letter == '*' || letter == '/' || letter == '<' || letter == '>';
    end += doubles && at(end) == letter ? 1U : 0U;
    end += at(end) == '=' ? 1U : 0U;
  }
  return take(TokenKind::Symbol, end);
}

void Lexer::enter_field(std::size_t offset, std::uint32_t line) {
  offset_ = offset;
  line_ = line;
  open_brackets_ = 1;
}

std::optional<std::uint32_t> Lexer::skip_block() {
  Lexer ahead = *this;
  std::size_t& offset = ahead.offset_;
  std::size_t code_end = offset;
  while (offset < text_.size() && ahead.open_brackets_ >= 0) {
    const std::size_t run = offset;
    while (offset < text_.size() && !kShapesBlock[static_cast<unsigned char>(text_[offset])]) {
      ++offset;
    }
    const char letter = at(offset);
    if (letter == '\n' || letter == '#' || offset == text_.size()) {
      const std::size_t last = text_.substr(run, offset - run).find_last_not_of(" \t\f");
      code_end = last == kNowhere ? code_end : run + last + 1;
      ahead.skip_blank_lines();
      if (ahead.open_brackets_ == 0 && ahead.indentation_ < indentation_ && !ahead.line_goes_on()) {
        break;
      }
    } else if (letter == '\\') {
      ahead.line_ += at(offset + 1) == '\n' ? 1U : 0U;
      offset = std::min(offset + 2, text_.size());
    } else if (!is_quote(letter)) {
      ahead.open_brackets_ += opens_bracket(letter) ? 1 : -1;
      code_end = ++offset;
    } else if (ahead.pass_string(offset)) {
      code_end = offset;
    } else {
      return std::nullopt;
    }
  }
  if (ahead.open_brackets_ != 0) {
    return std::nullopt;
  }
  *this = ahead;
  indentation_ = offset_ < text_.size() ? indentation_ : 0;
  return static_cast<std::uint32_t>(code_end);
}

}  // namespace tenspect::syntax
