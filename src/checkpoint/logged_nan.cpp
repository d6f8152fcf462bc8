#include "checkpoint/logged_nan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "checkpoint/event_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/paths.hpp"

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

/// From 1.
std::optional<std::int64_t> line_of_logged_nan(const Source& log) {
  // Each piece is read with enough on either side to judge a word at its edge.
  constexpr std::int64_t kPieceBytes = kMiB;
  constexpr std::int64_t kMarginBytes = 64;
  std::int64_t line = 1;
  for (std::int64_t start = 0; start < log.size_bytes(); start += kPieceBytes) {
    const std::int64_t lead = std::min(start, kMarginBytes);
    const std::string text = log.read_string(
        start - lead, lead + std::min(kPieceBytes + kMarginBytes, log.size_bytes() - start));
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

}  // namespace

std::vector<std::string> places_of_logged_nans(const Store& store, const std::string& key) {
  const SourcePtr log = store.open(key);
  ReadPlan reads;
  whole(log).prefetch(reads);
  std::vector<std::string> places;
  if (lower_case(file_name_of(key)).starts_with("events.out.tfevents.")) {
    for (const auto& [tag, step] : steps_of_logged_nans(log)) {
      places.push_back(fmt::format("{}.step_{}", tag, step));
    }
  } else if (const std::optional<std::int64_t> line = line_of_logged_nan(*as_utf8(log))) {
    places.push_back(fmt::format("line_{}", *line));
  }
  return places;
}

}  // namespace tenspect
