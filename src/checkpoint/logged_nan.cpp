#include "checkpoint/logged_nan.hpp"

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

bool is_in_word(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

/// Whether the three letters at `at` are a value, as in "loss: nan" and "1,NaN,2", and no word of a
/// sentence, as in "found no NaN" and "NaN check passed".
bool is_nan_value(std::string_view text, std::size_t at) {
  std::string_view before = text.substr(0, at);
  before.remove_suffix(before.ends_with(" -") ? 1 : 0);
  const std::string_view after = text.substr(at + 3);
  const auto is_joined = [](char letter) { return is_in_word(letter) || letter == '/'; };
  if ((!before.empty() && is_joined(before.back())) ||
      (!after.empty() && (is_joined(after[0]) || after[0] == '=' || after[0] == '-'))) {
    return false;
  }
  const auto is_letter_at = [](std::string_view part, std::size_t position) {
    return position < part.size() && std::isalpha(static_cast<unsigned char>(part[position])) != 0;
  };
  const bool follows_word = is_letter_at(before, before.find_last_not_of(' '));
  const bool precedes_word = is_letter_at(after, after.find_first_not_of(' '));
  // Python and C print "nan", which people seldom write.
  return text.substr(at, 3) == "nan" ? !follows_word || !precedes_word
                                     : !follows_word && !precedes_word;
}

}  // namespace

std::optional<std::int64_t> line_of_logged_nan(const Source& log) {
  // Each piece is read with enough on either side to judge a word at its edge.
  constexpr std::int64_t kPieceBytes = kMiB;
  constexpr std::int64_t kMarginBytes = 64;
  std::int64_t line = 1;
  for (std::int64_t start = 0; start < log.size_bytes(); start += kPieceBytes) {
    const std::int64_t lead = std::min(start, kMarginBytes);
    const std::string text = log.read_string(
        start - lead, lead + std::min(kPieceBytes + kMarginBytes, log.size_bytes() - start));
    if (start == 0 && text.substr(0, kMarginBytes).find('\0') != std::string::npos) {
      break;
    }
    const auto lines_before = [&](std::int64_t end) {
      return std::count(text.begin() + lead, text.begin() + end, '\n');
    };
    const std::string lower = lower_case(text);
    const std::int64_t end = std::min(lead + kPieceBytes, std::ssize(text));
    for (std::size_t at = lower.find("nan", lead); at < static_cast<std::size_t>(end);
         at = lower.find("nan", at + 1)) {
      if (is_nan_value(text, at)) {
        return line + lines_before(static_cast<std::int64_t>(at));
      }
    }
    line += lines_before(end);
  }
  return std::nullopt;
}

}  // namespace tenspect
