#include "formats/numpy/python_literal.hpp"

#include <utf8.h>

#include <charconv>
#include <iterator>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

class LiteralParser {
 public:
  using Kind = PythonLiteral::Kind;

  LiteralParser(std::string_view text, LiteralEncoding encoding)
      : rest_(text), encoding_(encoding) {}

  PythonLiteral parse_all() {
    PythonLiteral value = parse_value(0);
    skip_padding();
    if (!rest_.empty()) {
      refuse("its end");
    }
    return value;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    const std::string_view found = trimmed(rest_);
    fail("the .npy header is damaged: expected {} but found {}", wanted,
         found.empty() ? "its end" : printable(excerpt(found, 24)));
  }

  void skip_padding() {
    while (!rest_.empty() && static_cast<unsigned char>(rest_.front()) <= ' ') {
      rest_.remove_prefix(1);
    }
  }

  bool accept(std::string_view word) {
    skip_padding();
    if (!rest_.starts_with(word)) {
      return false;
    }
    rest_.remove_prefix(word.size());
    return true;
  }

  PythonLiteral parse_value(std::int64_t depth) {
    require_within(kNestingLimit, depth);
    if (accept("'") || accept("u'")) {
      return parse_text('\'');
    }
    if (accept("\"") || accept("u\"")) {
      return parse_text('"');
    }
    if (accept("(")) {
      return parse_items(Kind::Tuple, ")", depth);
    }
    if (accept("[")) {
      return parse_items(Kind::List, "]", depth);
    }
    if (accept("{")) {
      return parse_items(Kind::Dict, "}", depth);
    }
    if (accept("False")) {
      return {Kind::Bool, 0};
    }
    if (accept("True")) {
      return {Kind::Bool, 1};
    }
    return parse_integer();
  }

  PythonLiteral parse_items(Kind kind, std::string_view close, std::int64_t depth) {
    PythonLiteral result{kind};
    while (!accept(close)) {
      result.items.push_back(parse_value(depth + 1));
      if (kind == Kind::Dict) {
        if (!accept(":")) {
          refuse("a colon");
        }
        result.items.push_back(parse_value(depth + 1));
      }
      if (!accept(",") && !rest_.starts_with(close)) {
        refuse(fmt::format("a comma or '{}'", close));
      }
    }
    return result;
  }

  PythonLiteral parse_integer() {
    PythonLiteral result{Kind::Integer};
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), result.number);
    if (error != std::errc{}) {
      refuse(error == std::errc::result_out_of_range ? "a number that fits 63 bits" : "a value");
    }
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 marks long integers.
    return result;
  }

  char take_character() {
    if (rest_.empty()) {
      refuse("a closing quote");
    }
    const char character = rest_.front();
    rest_.remove_prefix(1);
    return character;
  }

  PythonLiteral parse_text(char quote) {
    PythonLiteral result{Kind::Text};
    const auto out = std::back_inserter(result.text);
    for (char next = take_character(); next != quote; next = take_character()) {
      if (next == '\\') {
        utf8::unchecked::append(parse_escape(), out);
      } else if (encoding_ == LiteralEncoding::Latin1) {
        utf8::unchecked::append(static_cast<unsigned char>(next), out);
      } else {
        result.text += next;
      }
    }
    return result;
  }

  /// Those that `repr` writes.
  std::uint32_t parse_escape() {
    switch (const char letter = take_character()) {
      case 'n':
        return '\n';
      case 'r':
        return '\r';
      case 't':
        return '\t';
      case 'x':
        return parse_code_point(2);
      case 'u':
        return parse_code_point(4);
      case 'U':
        return parse_code_point(8);
      default:
        return static_cast<unsigned char>(letter);
    }
  }

  std::uint32_t parse_code_point(std::size_t digit_count) {
    const std::string_view digits = rest_.substr(0, digit_count);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if (static_cast<std::size_t>(end - digits.data()) != digit_count || code > 0x10ffff) {
      refuse("a character's code");
    }
    rest_.remove_prefix(digit_count);
    return code;
  }

  std::string_view rest_;
  LiteralEncoding encoding_;
};

}  // namespace

PythonLiteral parse_python_literal(std::string_view text, LiteralEncoding encoding) {
  return LiteralParser(text, encoding).parse_all();
}

}  // namespace tenspect
