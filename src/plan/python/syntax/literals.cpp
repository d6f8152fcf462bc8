#include <charconv>
#include <limits>
#include <optional>
#include <string>

#include "plan/python/syntax/parser.hpp"

#include "base/digits.hpp"

namespace tenspect::syntax {
namespace {

int base_of(std::string_view number) {
  const char letter = number.size() > 2 && number[0] == '0' ? number[1] : '\0';
  return letter == 'x' || letter == 'X'   ? 16
         : letter == 'o' || letter == 'O' ? 8
         : letter == 'b' || letter == 'B' ? 2
                                          : 10;
}

/// Without a base's prefix, or underscores.
std::string digits_of(std::string_view number) {
  std::string digits(number.substr(base_of(number) == 10 ? 0 : 2));
  std::erase(digits, '_');
  return digits;
}

void append_code_point(std::string& text, std::uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const std::uint32_t lead = trailing == 0 ? 0 : 0xff80U >> trailing;
  text += static_cast<char>(lead | code >> (6 * trailing));
  for (int left = trailing - 1; left >= 0; --left) {
    text += static_cast<char>(0x80U | (code >> (6 * left) & 0x3fU));
  }
}

/// Appends what the escape at the start of `rest` stands for, and gives its size: 0 if it is
/// malformed. `\N{NAME}` stays as written, since no table of names is at hand.
std::size_t decode_escape(std::string_view rest, const StringOpening& opening, std::string& text) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  const char letter = rest.size() > 1 ? rest[1] : '\0';
  if (opening.is_raw) {
    const std::size_t size = letter == '\\' ? 2 : 1;
    text += rest.substr(0, size);
    return size;
  }
  if (letter == '\n') {
    return 2;
  }
  if (const std::size_t known = kLetters.find(letter); known != std::string_view::npos) {
    text += kMeanings[known];
    return 2;
  }
  const bool is_octal = letter >= '0' && letter <= '7';
  const std::size_t hex_digits = letter == 'x'      ? 2
                                 : opening.is_bytes ? 0
                                 : letter == 'u'    ? 4
                                 : letter == 'U'    ? 8
                                                    : 0;
  if (!is_octal && hex_digits == 0) {
    const std::size_t size = letter == 'N' && !opening.is_bytes ? rest.find('}') + 1 : 1;
    text += rest.substr(0, size);
    return size;
  }
  const std::string_view digits = is_octal ? rest.substr(1, 3) : rest.substr(2, hex_digits);
  std::uint32_t code = 0;
  const char* end =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16).ptr;
  if (!is_octal && (end - digits.data() != std::ptrdiff_t(hex_digits) || code > 0x10ffff)) {
    return 0;
  }
  if (opening.is_bytes) {
    text += static_cast<char>(code);
  } else {
    append_code_point(text, code);
  }
  return static_cast<std::size_t>(end - rest.data());
}

}  // namespace

std::optional<std::int64_t> integer_value(const Node& integer) {
  const std::string digits = digits_of(integer.text);
  std::int64_t value = 0;
  const auto parsed =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base_of(integer.text));
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

double float_value(const Node& number) {
  const std::string digits = digits_of(number.text);
  double value = 0;
  if (const int base = base_of(number.text); base != 10) {
    for (const char digit : digits) {
      value = value * base + (is_decimal_digit(digit) ? digit - '0' : (digit | ' ') - 'a' + 10);
    }
  } else if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec ==
             std::errc::result_out_of_range) {
    const bool is_tiny = digits.find('-') != std::string::npos || digits.starts_with("0.");
    value = is_tiny ? 0 : std::numeric_limits<double>::infinity();
  }
  return value;
}

Node Parser::number() {
  const std::string_view text = token_.text;
  if (text.back() == 'j' || text.back() == 'J') {
    return leaf(Kind::Imaginary);
  }
  const bool is_float = base_of(text) == 10 && text.find_first_of(".eE") != std::string_view::npos;
  return leaf(is_float ? Kind::Float : Kind::Integer);
}

/// A place between the quotes of a string.
struct Parser::StringCursor {
  StringOpening opening;
  std::size_t offset;
  std::size_t end;
  std::uint32_t line;
};

Node Parser::strings() {
  const Start from = start();
  const std::string_view text = source_.text();
  std::string literal;
  Kind kind = Kind::String;
  for (bool is_first = true; at(TokenKind::String); is_first = false) {
    const std::size_t quote = text.find_first_of("\"'", token_.begin);
    const StringOpening opening = string_opening(text, quote);
    if (!is_first && opening.is_bytes != (kind == Kind::Bytes)) {
      fail_syntax(source_, token_.begin, "bytes cannot be joined with text");
    }
    kind = opening.is_bytes ? Kind::Bytes : opening.is_formatted ? Kind::FString : kind;
    StringCursor cursor{opening, quote + opening.quotes.size(),
                        token_.end() - opening.quotes.size(), token_.line};
    const std::string_view content = text.substr(cursor.offset, cursor.end - cursor.offset);
    const bool is_plain =
        !opening.is_formatted && (opening.is_raw || content.find('\\') == std::string_view::npos);
    if (!is_plain) {
      add_formatted_parts(cursor, literal, false);
    }
    advance();
    // Nearly every string, docstrings included, needs no copy.
    if (is_plain && is_first && !at(TokenKind::String)) {
      return finish(from, kind, content);
    }
    literal += is_plain ? content : "";
  }
  if (kind != Kind::FString) {
    return finish(from, kind, keep(literal));
  }
  add_literal(literal);
  return finish(from, kind);
}

void Parser::add_literal(std::string& literal) {
  if (!literal.empty()) {
    add(finish(start(), Kind::String, keep(literal)));
    literal.clear();
  }
}

/// Decodes up to the end of the string, or of a format spec. Text goes to `literal` until a field.
void Parser::add_formatted_parts(StringCursor& cursor, std::string& literal, bool in_spec) {
  while (cursor.offset < cursor.end) {
    const std::string_view rest = source_.text().substr(cursor.offset, cursor.end - cursor.offset);
    std::size_t size = 1;
    if (rest.front() == '\\') {
      size = decode_escape(rest, cursor.opening, literal);
      if (size == 0) {
        fail_syntax(source_, cursor.offset, "this escape is malformed");
      }
    } else if (!cursor.opening.is_formatted || (rest.front() != '{' && rest.front() != '}')) {
      literal += rest.front();
    } else if (!in_spec && (rest.starts_with("{{") || rest.starts_with("}}"))) {
      literal += rest.front();
      size = 2;
    } else if (rest.front() == '{') {
      add_field(cursor, literal);
      continue;
    } else if (in_spec) {
      return;
    } else {
      fail_syntax(source_, cursor.offset, "an f-string has a single '}'");
    }
    cursor.line += rest[size - 1] == '\n' ? 1U : 0U;
    cursor.offset += size;
  }
}

void Parser::add_field(StringCursor& cursor, std::string& literal) {
  const Nested nested(*this);
  const std::string_view text = source_.text().substr(0, cursor.end);
  const auto letter_at = [&](std::size_t offset) {
    return offset < cursor.end ? text[offset] : '\0';
  };
  const Lexer outer_lexer = lexer_;
  const Token outer_token = token_;
  const std::size_t brace = cursor.offset;
  const std::uint32_t brace_line = cursor.line;

  lexer_.enter_field(brace + 1, cursor.line);
  advance();
  const Node value = assigned_value();
  const bool shows_source = accept("=") && token_.begin < cursor.end;
  if (shows_source) {
    literal += text.substr(brace + 1, token_.begin - brace - 1);
  }
  std::string_view conversion;
  if (accept("!")) {
    if (!at("r") && !at("s") && !at("a")) {
      fail_expecting("'r', 's' or 'a'");
    }
    conversion = advance().text;
  }
  cursor.offset = token_.begin;
  cursor.line = token_.line;
  add_literal(literal);
  const Start from{static_cast<std::uint32_t>(brace), brace_line, pending_.size()};
  add(value);
  if (letter_at(cursor.offset) == ':') {
    const Start spec = start();
    ++cursor.offset;
    add_formatted_parts(cursor, literal, true);
    add_literal(literal);
    add(finish(spec, Kind::FString));
  } else {
    add(Node());
    conversion = shows_source && conversion.empty() ? "r" : conversion;
  }
  if (letter_at(cursor.offset) != '}') {
    fail_syntax(source_, cursor.offset, "expected '}' to end the f-string's field");
  }
  last_end_ = static_cast<std::uint32_t>(++cursor.offset);
  add(finish(from, Kind::Formatted, conversion));
  lexer_ = outer_lexer;
  token_ = outer_token;
}

}  // namespace tenspect::syntax
