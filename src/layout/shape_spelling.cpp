#include <algorithm>
#include <cctype>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Whether the bracket that starts `text` closes at its end.
bool is_one_bracket(std::string_view text) {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  if (text.size() < 2 || kOpening.find(text.front()) == std::string_view::npos ||
      kOpening.find(text.front()) != kClosing.find(text.back())) {
    return false;
  }
  std::int64_t depth = 0;
  for (const char letter : text.substr(0, text.size() - 1)) {
    depth += (letter == text.front() ? 1 : 0) - (letter == text.back() ? 1 : 0);
    if (depth == 0) {
      return false;
    }
  }
  return true;
}

std::string_view without_shape_wrappers(std::string_view text) {
  text = trimmed(text);
  for (const std::string_view name : {"torch.size", "size", "tensorshape", "shape=", "size="}) {
    const std::string_view rest = trimmed(text.substr(std::min(name.size(), text.size())));
    if (lower_case(text.substr(0, name.size())) == name && is_one_bracket(rest)) {
      text = rest;
    }
  }
  // Twice, for "torch.Size([2, 3])".
  for (int layer = 0; layer < 2 && is_one_bracket(text); ++layer) {
    text = trimmed(text.substr(1, text.size() - 2));
  }
  return text;
}

/// Splits outside brackets, so that an entry may be an expression such as "(H + 1) * 2".
std::vector<std::string> split_outside_brackets(std::string_view text,
                                                std::string_view separators) {
  std::vector<std::string> entries(1);
  std::int64_t depth = 0;
  for (const char letter : text) {
    depth += (letter == '(' || letter == '[' ? 1 : 0) - (letter == ')' || letter == ']' ? 1 : 0);
    if (depth < 0) {
      break;
    }
    if (depth == 0 && separators.find(letter) != std::string_view::npos) {
      entries.emplace_back();
    } else {
      entries.back() += letter;
    }
  }
  if (depth != 0) {
    fail("the brackets in '{}' do not match", excerpt(text));
  }
  for (std::string& entry : entries) {
    entry = std::string(trimmed(entry));
  }
  return entries;
}

bool is_plain_extent(const std::string& entry) {
  const bool is_capital = entry.size() == 1 && entry[0] >= 'A' && entry[0] <= 'Z';
  return to_integer(entry) || is_capital || entry == "*" || entry == "...";
}

/// "2x3", "Bx3x224" and "2 3"; empty if the text is one entry, as "max_len" and "B * T" are.
std::vector<std::string> split_without_commas(std::string_view text) {
  std::vector<std::string> entries = split_outside_brackets(text, "xX");
  if (std::all_of(entries.begin(), entries.end(), is_plain_extent)) {
    return entries;
  }
  entries = split_outside_brackets(text, " \t");
  std::erase(entries, "");
  const auto is_word = [](const std::string& entry) {
    return to_integer(entry) || std::all_of(entry.begin(), entry.end(), [](unsigned char letter) {
             return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
           });
  };
  return std::all_of(entries.begin(), entries.end(), is_word) ? entries
                                                              : std::vector<std::string>{};
}

}  // namespace

std::vector<std::string> split_shape(std::string_view text) {
  constexpr std::string_view kTimesSign = "\u00d7";
  std::string inner(without_shape_wrappers(text));
  for (std::size_t at = 0; (at = inner.find(kTimesSign, at)) != std::string::npos;) {
    inner.replace(at, kTimesSign.size(), ", ");
  }
  if (inner.empty()) {
    return {};
  }
  std::vector<std::string> entries = split_outside_brackets(inner, ",;");
  if (entries.size() == 1) {
    std::vector<std::string> parts = split_without_commas(inner);
    return parts.empty() ? entries : parts;
  }
  if (entries.back().empty()) {
    entries.pop_back();
  }
  if (std::find(entries.begin(), entries.end(), "") != entries.end()) {
    fail("'{}' has an empty entry", excerpt(text));
  }
  for (const std::string& entry : entries) {
    if (entry.size() == 3 && entry[0] == '0' && to_integer(entry)) {
      fail("'{}' in '{}' starts with 0 (write numbers without thousands separators)", entry,
           excerpt(text));
    }
  }
  return entries;
}

std::vector<std::int64_t> parse_integers(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string& entry : split_shape(text)) {
    const std::optional<std::int64_t> number = to_integer(entry);
    if (!number) {
      fail("'{}' in '{}' is not a 64-bit integer (write a list such as 2,3)", excerpt(entry),
           excerpt(text));
    }
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace tenspect
