#include "formats/prints/prose.hpp"

#include <algorithm>
#include <array>

#include "base/digits.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

/// A longer line is a sentence.
constexpr std::size_t kLongestLabelBytes = 200;

std::string_view without_last(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string_view last_name_in(std::string_view text) {
  const auto start = std::find_if_not(text.rbegin(), text.rend(), is_name_character).base();
  return {start, text.end()};
}

/// Drops the "[2][3]" that `text` ends with, and returns the extents. An empty "[]" gives -1.
Shape drop_extents(std::string_view& text) {
  Shape shape;
  for (std::size_t open = 0; text.ends_with(']') && std::ssize(shape) < kRankLimit.maximum &&
                             (open = text.rfind('[')) != std::string_view::npos;
       text = text.substr(0, open)) {
    shape.insert(shape.begin(),
                 to_integer(text.substr(open + 1, text.size() - open - 2)).value_or(-1));
  }
  return shape;
}

/// Also a number that ends a sentence, as in "the loss is NaN."
std::optional<Scalar> take_number_in_prose(PrintCursor& cursor) {
  DigitTally digits;
  if (std::optional<Scalar> number = cursor.take_number(digits)) {
    return number;
  }
  PrintCursor ahead = cursor;
  PrintCursor word(without_last(ahead.take_name(), "."));
  std::optional<Scalar> number = word.take_number(digits);
  cursor = number ? ahead : cursor;
  return number;
}

}  // namespace

std::string label_of_print(std::string_view before) {
  constexpr std::string_view kParameter = "Parameter containing:";
  std::string_view text = without_last(before, kPrintSpace);
  if (text.ends_with(kParameter)) {
    text = without_last(text.substr(0, text.size() - kParameter.size()), kPrintSpace);
  }
  const bool is_assigned = text.ends_with('=');
  text = without_last(text, " \t=:,([{");
  text = trimmed(text.substr(text.find_last_of("\r\n") + 1));
  if (text.ends_with('\'') || text.ends_with('"')) {
    const std::string_view inner = text.substr(0, text.size() - 1);
    text = inner.substr(inner.rfind(text.back()) + 1);
  } else if (is_assigned) {
    drop_extents(text);
    text = last_name_in(text);
  } else if (text.find_first_of("()[]{}<>`") != std::string_view::npos) {
    // After a log's prefix or the end of another value.
    text = trimmed(text.substr(text.find_last_of("()[]{}<>`") + 1));
    text = before.find("```") == std::string_view::npos ? text : "";
  }
  text.remove_prefix(std::min(text.find_first_not_of(" ,;:"), text.size()));
  return std::string(text.size() <= kLongestLabelBytes ? text : "");
}

Shape declared_shape(std::string_view before) {
  std::string_view text = without_last(before, " \t\r\n=");
  Shape shape = drop_extents(text);
  // The type's name comes before the array's.
  text.remove_suffix(last_name_in(text).size());
  return text.ends_with(' ') && !last_name_in(without_last(text, " ")).empty() ? shape : Shape{};
}

bool introduces_shape(std::string_view before) {
  return matches_one_of("*shape *shapes *size *sizes *stride *strides *dims",
                        lower_case(last_name_in(without_last(before, " \t:=("))));
}

std::optional<std::string> take_code_line(PrintCursor& cursor) {
  constexpr auto kPrompts = std::to_array<std::string_view>(
      {">>>", "In [", "(Pdb)", "ipdb>", "(gdb)", "(lldb)", "$ ", "#", "//"});
  PrintCursor ahead = cursor;
  ahead.skip_blanks();
  const auto* const prompt = std::ranges::find_if(
      kPrompts, [&](std::string_view start) { return ahead.rest().starts_with(start); });
  if (prompt == kPrompts.end()) {
    return std::nullopt;
  }
  ahead.advance(prompt->size());
  if (*prompt == "In [" && !(ahead.take_index() && ahead.take("]:"))) {
    return std::nullopt;
  }
  ahead.skip_blanks();
  // A log lacks what was typed, so there the answer follows the prompt.
  if (*prompt != "#" && *prompt != "//" &&
      (ahead.rest().starts_with("tensor(") ||
       (prompt->find("db") != std::string_view::npos && ahead.rest().starts_with("array(")))) {
    return std::nullopt;
  }
  const bool is_printed = ahead.take("print(");
  static_cast<void>(ahead.take("p ") || ahead.take("print "));
  const std::string_view name = ahead.take_name();
  const bool is_shown = (!is_printed || ahead.take(")")) && ahead.is_at_line_end();
  // The lines that continue it start with dots.
  do {
    ahead.skip_line();
    cursor = ahead;
    ahead.skip_any_of(kPrintSpace);
  } while (ahead.take("..."));
  return std::string(is_shown && name.size() <= kLongestLabelBytes ? name : "");
}

void StrayNumbers::add(PrintCursor cursor) {
  for (cursor.skip_any_of(kPrintSpace); !cursor.rest().empty(); cursor.skip_any_of(kPrintSpace)) {
    const std::size_t line_start = cursor.position();
    std::int64_t numbers = 0;
    std::int64_t floats = 0;
    bool has_words = false;
    for (; !cursor.is_at_line_end(); cursor.skip_any_of(" \t,;")) {
      if (cursor.take_ellipsis()) {
        if (!has_words && cursor.is_at_line_end()) {
          ellipsis_position = ellipsis_position.value_or(line_start);
        }
      } else if (const std::string_view next = cursor.rest().substr(0, 4);
                 next.size() == 4 && next[0] == ':' && is_decimal_digit(next[1]) &&
                 next[3] == ':') {
        cursor.skip_any_of("0123456789:.");  // The rest of a time, as in "12:30:15.25".
        has_words = true;
      } else if (const std::optional<Scalar> number = take_number_in_prose(cursor)) {
        ++numbers;
        floats +=
            std::holds_alternative<double>(*number) || std::holds_alternative<Complex>(*number);
      } else {
        has_words = true;
        cursor.advance(cursor.take_name().empty() ? 1 : 0);
      }
    }
    const std::int64_t found = has_words ? floats : numbers;
    count += found;
    count_in_rows += has_words ? 0 : numbers;
    if (found > 0) {
      number_position = number_position.value_or(line_start);
    }
  }
}

}  // namespace tenspect
