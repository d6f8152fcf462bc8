#include "formats/pytorch/pickle_text.hpp"

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <limits>

#include "base/digits.hpp"
#include "base/fail.hpp"

namespace tenspect {
namespace {

/// Takes the escape's letter and its `digit_count` hexadecimal digits from the start of `rest`.
std::uint32_t take_hex_escape(std::string_view& rest, std::size_t digit_count) {
  std::uint32_t code = 0;
  const std::string_view digits = rest.substr(1, digit_count);
  const char* const end =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
  if (static_cast<std::size_t>(end - digits.data()) != digit_count || code > 0x10ffff) {
    fail("the pickle is damaged: a string has a bad escape");
  }
  rest.remove_prefix(1 + digit_count);
  return code;
}

char take_character(std::string_view& rest) {
  const char character = rest.front();
  rest.remove_prefix(1);
  return character;
}

}  // namespace

std::string unquoted_pickle_string(std::string_view line) {
  if (line.size() < 2 || line.find_first_of("'\"") != 0 || line.back() != line.front()) {
    fail("the pickle is damaged: a string lacks its quotes");
  }
  std::string bytes;
  for (std::string_view rest = line.substr(1, line.size() - 2); !rest.empty();) {
    char character = take_character(rest);
    if (character == '\\' && rest.starts_with('x')) {
      character = static_cast<char>(take_hex_escape(rest, 2));
    } else if (character == '\\' && !rest.empty()) {
      character = take_character(rest);
      const std::size_t at = std::string_view("nrt").find(character);
      character = at == std::string_view::npos ? character : "\n\r\t"[at];
    }
    bytes += character;
  }
  return bytes;
}

std::string unescaped_pickle_text(std::string_view line) {
  std::string text;
  while (!line.empty()) {
    std::uint32_t code = static_cast<unsigned char>(take_character(line));
    if (code == '\\' && (line.starts_with('u') || line.starts_with('U'))) {
      code = take_hex_escape(line, line.starts_with('u') ? 4 : 8);
    }
    utf8::unchecked::append(code, std::back_inserter(text));
  }
  return text;
}

std::optional<std::string> big_integer_bytes(std::string_view digits) {
  const int sign = digits.starts_with('-') ? -1 : 1;
  digits.remove_prefix(sign < 0 ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  std::string bytes(9 + digits.size() / 2, '\0');  // A digit takes less than four bits.
  for (const char digit : digits) {
    int carry = sign * (digit - '0');
    for (char& byte : bytes) {
      carry += 10 * static_cast<unsigned char>(byte);
      byte = static_cast<char>(carry);
      carry >>= 8;
    }
  }
  // The top byte goes while it only repeats the sign of the one below.
  while (bytes.size() > 9 && static_cast<signed char>(bytes.back()) ==
                                 static_cast<signed char>(bytes[bytes.size() - 2]) >> 7) {
    bytes.pop_back();
  }
  return bytes;
}

std::optional<double> python_float(std::string_view text) {
  if (text.find("NaN") != std::string_view::npos) {  // Also "sNaN" and "NaN123".
    return std::numeric_limits<double>::quiet_NaN();
  }
  return whole_text_as<double>(text);
}

}  // namespace tenspect
