#include "base/text.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/digits.hpp"

namespace tenspect {
namespace {

/// Code points that move the cursor, start an escape sequence or reorder the line.
bool disturbs_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string code_point_escape(char32_t code) {
  switch (code) {
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return code < 0x80 ? fmt::format("\\x{:02x}", std::uint32_t{code})
                         : fmt::format("\\u{:04x}", std::uint32_t{code});
  }
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    text += &part == parts.data() ? "" : separator;
    text += part;
  }
  return text;
}

std::string excerpt(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) {
    return std::string(text);
  }
  while (max_bytes > 0 && (text[max_bytes] & 0xc0) == 0x80) {
    --max_bytes;  // Cuts between characters, not inside one.
  }
  return std::string(text.substr(0, max_bytes)) + "...";
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  return whole_text_as<std::int64_t>(text);
}

std::string count_text(std::int64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t at = text.size(); at > (count < 0 ? 4 : 3);) {
    at -= 3;
    text.insert(at, 1, ',');
  }
  return text;
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string bytes_text(std::int64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1023.95; ++unit) {
    amount /= 1024;
  }
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  const char* next = text.data();
  const char* const end = next + text.size();
  while (next != end) {
    for (const char* const invalid = utf8::find_invalid(next, end); next != invalid;) {
      const char* const start = next;
      const char32_t code = utf8::unchecked::next(next);
      if (disturbs_terminal(code)) {
        result += code_point_escape(code);
      } else {
        result.append(start, next);
      }
    }
    if (next != end) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*next++));
    }
  }
  return result;
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  utf8::unchecked::replace_invalid(text.begin(), text.end(), std::back_inserter(result));
  return result;
}

std::vector<std::string_view> words_of(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) {
      words.push_back(text.substr(start, end - start));
    }
    start = end + 1;
  }
  return words;
}

std::string shell_word(const std::string& text) {
  const bool is_plain = std::all_of(text.begin(), text.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-/=").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (is_plain && !text.empty()) {
    return text;
  }
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return word + "'";
}

}  // namespace tenspect
