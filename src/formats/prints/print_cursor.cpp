#include "formats/prints/print_cursor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"
#include "layout/scalar_text.hpp"

namespace tenspect {
namespace {

/// As "%a" and "%#x" write one, without its sign.
std::optional<Scalar> hexadecimal_value(std::string_view numeral, bool is_negative) {
  numeral.remove_prefix(2);
  if (numeral.find_first_of("pP") == std::string_view::npos) {
    const auto bits = whole_text_as<std::uint64_t>(numeral, 16);
    return bits ? exact_integer(fmt::format("{}{}", is_negative ? "-" : "", *bits)) : std::nullopt;
  }
  numeral.remove_suffix(numeral.ends_with('f') ? 1 : 0);
  const auto value = whole_text_as<double>(numeral, std::chars_format::hex);
  if (!value) {
    return std::nullopt;
  }
  return is_negative ? -*value : *value;
}

std::optional<Scalar> numeral_value(std::string_view numeral, DigitTally& digits) {
  numeral.remove_prefix(numeral.starts_with('+') ? 1 : 0);
  if (const std::optional<double> value = non_finite_value(numeral)) {
    return *value;
  }
  if (numeral == "True" || numeral == "true" || numeral == "False" || numeral == "false") {
    return numeral.size() == 4;
  }
  const bool is_negative = numeral.starts_with('-');
  const std::string_view magnitude = numeral.substr(is_negative ? 1 : 0);
  if (magnitude.starts_with("0x")) {
    return hexadecimal_value(magnitude, is_negative);
  }
  const std::string_view decimal = numeral.substr(0, numeral.find_last_not_of("fFlLuU") + 1);
  // "1,050" must not pass for two numbers, nor C's octal for decimal.
  if (!is_decimal(decimal) ||
      (magnitude.size() > 1 && magnitude[0] == '0' && is_decimal_digit(magnitude[1]))) {
    return std::nullopt;
  }
  std::optional<double> value = nearest_double(decimal);
  // The largest float64 is rounded up to four decimals.
  if (!value && decimal.ends_with("1.7977e+308")) {
    value = (is_negative ? -1 : 1) * std::numeric_limits<double>::max();
  }
  if (!value) {
    return std::nullopt;
  }
  digits.add(decimal, *value);
  const bool is_negative_zero = is_negative && *value == 0;
  return is_written_as_integer(decimal) && !is_negative_zero
             ? exact_integer(decimal).value_or(*value)
             : Scalar(*value);
}

}  // namespace

bool is_name_character(char character) {
  const char lower = static_cast<char>(character | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_decimal_digit(character) || character == '_' ||
         character == '.';
}

bool PrintCursor::is_at_line_end() const {
  const std::size_t next = text_.find_first_not_of(" \t", position_);
  return next == std::string_view::npos || text_[next] == '\n' || text_[next] == '\r';
}

void PrintCursor::skip_any_of(std::string_view characters) {
  position_ = std::min(text_.find_first_not_of(characters, position_), text_.size());
}

void PrintCursor::note_line_mark() {
  constexpr std::size_t kLongestMark = 64;
  const std::string_view start = rest().substr(0, kLongestMark);
  const auto* const end = std::ranges::find_if_not(start, [](char next) {
    return is_name_character(next) || std::string_view("[]- ").find(next) != std::string_view::npos;
  });
  const bool is_marked = end != start.end() && (*end == ':' || *end == '|');
  // A quotation, and pytest's report of an error.
  const bool is_quoted = start.starts_with("> ") || start.starts_with("E ");
  line_mark_ = start.substr(0, is_quoted ? 1 : is_marked ? end - start.begin() + 1 : 0);
}

void PrintCursor::skip_white_space() {
  while (kPrintSpace.find(peek()) != std::string_view::npos) {
    const bool ends_line = peek() == '\n';
    advance();
    if (ends_line) {
      take(line_mark_);
    }
  }
}

void PrintCursor::skip_space() {
  for (skip_white_space(); peek() == '/'; skip_white_space()) {
    // The search is bounded, since each of many brackets may look past one unclosed comment.
    constexpr std::size_t kLongestComment = 1024;
    const std::string_view near = rest().substr(0, kLongestComment);
    const std::size_t end = near.starts_with("/*")   ? near.find("*/", 2)
                            : near.starts_with("//") ? near.find('\n')
                                                     : std::string_view::npos;
    if (end == std::string_view::npos) {
      return;
    }
    advance(end + (near[end] == '\n' ? 1 : 2));
  }
}

void PrintCursor::skip_line() {
  position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
}

bool PrintCursor::take(std::string_view wanted) {
  const bool is_next = rest().starts_with(wanted);
  advance(is_next ? wanted.size() : 0);
  return is_next;
}

std::string_view PrintCursor::take_name() {
  const std::size_t start = position_;
  while (is_name_character(peek())) {
    advance();
  }
  return text_.substr(start, position_ - start);
}

std::optional<std::int64_t> PrintCursor::take_index() {
  const std::string_view digits = rest().substr(0, rest().find_first_not_of("0123456789"));
  const std::optional<std::int64_t> index = to_integer(digits);
  advance(index ? digits.size() : 0);
  return index;
}

std::string_view PrintCursor::take_numeral() {
  // "%f" writes the largest float64 in 316 characters.
  constexpr std::size_t kLongestNumeral = 400;
  const std::size_t start = position_;
  advance(peek() == '-' || peek() == '+' ? 1 : 0);
  for (char last = 0; !rest().starts_with("..."); last = peek(), advance()) {
    const bool is_exponent_sign =
        (peek() == '-' || peek() == '+') && (last == 'e' || last == 'E' || last == 'p');
    if (!is_name_character(peek()) && peek() != '#' && !is_exponent_sign) {
      break;
    }
    if (position_ - start == kLongestNumeral) {
      return {};
    }
  }
  static_cast<void>(take("(ind)") || take("(snan)"));  // After Microsoft's "nan".
  return text_.substr(start, position_ - start);
}

std::optional<Scalar> PrintCursor::take_bare_number(DigitTally& digits) {
  const auto imaginary = [&](std::string_view numeral) {
    return numeral.ends_with('j') ? numeral_value(numeral.substr(0, numeral.size() - 1), digits)
                                  : std::nullopt;
  };
  const std::string_view numeral = take_numeral();
  if (const std::optional<Scalar> part = imaginary(numeral)) {
    return Complex{0, to_double(*part)};
  }
  const std::optional<Scalar> real = numeral_value(numeral, digits);
  // NumPy pads between the parts: "1.  -2.5j".
  PrintCursor ahead = *this;
  ahead.skip_blanks();
  if (real && (ahead.peek() == '+' || ahead.peek() == '-')) {
    if (const std::optional<Scalar> part = imaginary(ahead.take_numeral())) {
      *this = ahead;
      return Complex{to_double(*real), to_double(*part)};
    }
  }
  return real;
}

std::optional<Scalar> PrintCursor::take_number(DigitTally& digits) {
  PrintCursor ahead = *this;
  // NumPy 2 prints a scalar as "np.float32(0.5)" or "np.True_", and Python a complex as "(1+2j)".
  const std::string_view wrapper = rest().starts_with("np.") ? ahead.take_name() : "";
  const bool is_wrapped = ahead.take("(");
  std::optional<Scalar> number;
  if (wrapper.empty() || is_wrapped) {
    number = ahead.take_bare_number(digits);
  } else if (wrapper == "np.True_" || wrapper == "np.False_") {
    number = wrapper == "np.True_";
  } else {
    number = numeral_value(wrapper.substr(3), digits);  // np.nan
  }
  if (!number || (is_wrapped && !ahead.take(")")) ||
      (is_wrapped && wrapper.empty() && !std::holds_alternative<Complex>(*number))) {
    return std::nullopt;
  }
  *this = ahead;
  return number;
}

bool PrintCursor::take_ellipsis() { return take("...") || take("\xe2\x80\xa6"); }

std::int64_t PrintCursor::line() const {
  return 1 + std::ranges::count(text_.substr(0, position_), '\n');
}

void PrintCursor::refuse(std::string_view cause) const { fail("line {}: {}", line(), cause); }

void PrintCursor::refuse_ellipsis() const {
  fail(ErrorKind::Unsupported,
       "line {}: the print elides values with \"...\", so they cannot be read (print again after "
       "torch.set_printoptions(profile=\"full\") or np.set_printoptions(threshold=sys.maxsize))",
       line());
}

}  // namespace tenspect
