#include "formats/delimited/rows.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/text/plain_number.hpp"

namespace tenspect {
namespace {

/// The earlier wins a tie. The last is `kBlanks`.
constexpr std::string_view kSeparators = ",;\t| ";
constexpr std::size_t kSeparatorSampleBytes = 64 * 1024;

constexpr Limit kRowCellLimit{"cells in a row", 4'000'000};

/// A spreadsheet's error value starts with "#" too, and its row must not be dropped.
bool is_comment_line(std::string_view line) {
  if (!line.starts_with('#')) {
    return false;
  }
  const std::string_view word = line.substr(0, line.find_first_of(",;\t| \r\n"));
  // Excel saves a too narrow cell as "####". Before a separator and a number, that is no comment.
  const std::string_view rest = line.substr(word.size());
  const bool is_clipped =
      word.size() > 2 && word.find_first_not_of('#') == std::string_view::npos && rest.size() > 1 &&
      (rest[0] == ',' || rest[0] == ';' || rest[0] == '\t') &&
      (rest[1] == '-' || (rest[1] >= '0' && rest[1] <= '9'));
  return !is_clipped && kind_of_cell(word) != CellKind::Missing;
}

/// Whether tabs cut `text` into numbers, with no text below the first of them.
bool is_tab_table(std::string_view text) {
  RowReader reader(text.substr(0, text.rfind('\n')), '\t');
  bool has_numbers = false;
  for (Row row; reader.next(row);) {
    has_numbers = has_numbers || row.count_of(is_number) > 0;
    if (has_numbers && row.count_of(is_text) > 0) {
      return false;
    }
  }
  return has_numbers && text.find('\t') != std::string_view::npos;
}

/// How much `text` is like a table under `separator`. A row scores 2 for each number and -1 for
/// each text cell, but never below 0. In a row without text a number scores 8, so that one row of
/// data outweighs a title in which another separator finds three numbers, as in "Run 3 of 5 at 10".
std::int64_t table_score(std::string_view text, char separator) {
  RowReader reader(text, separator);
  std::int64_t score = 0;
  for (Row row; reader.next(row);) {
    // Between semicolons "1 234,5" is one number, to be refused as such.
    const auto is_grouped = [&](const Cell& cell) {
      return separator == ';' && row.cells.size() > 1 && cell.kind == CellKind::NearNumber &&
             has_digit_groups(cell.text);
    };
    const std::int64_t grouped = std::count_if(row.cells.begin(), row.cells.end(), is_grouped);
    const auto numbers = static_cast<std::int64_t>(row.count_of(is_number)) + grouped;
    const auto texts = static_cast<std::int64_t>(row.count_of(is_text)) - grouped;
    // Blanks would find a number in any words between tabs, as in "about 1.5".
    const bool splits_words = separator == kBlanks && row.text.find('\t') != std::string_view::npos;
    // "ann;1,5" is a name and a number, not the name "ann;1" and a 5.
    const bool splits_cells = std::any_of(row.cells.begin(), row.cells.end(), [](const Cell& cell) {
      return is_text(cell.kind) && !cell.is_quoted &&
             cell.text.find_first_of(";\t|") != std::string_view::npos;
    });
    if (texts == 0) {
      score += 8 * numbers;
    } else if (numbers > 0 && !splits_words && !splits_cells) {
      score += std::max<std::int64_t>(separator == kBlanks ? 0 : 1, 2 * numbers - texts);
    }
  }
  return score;
}

}  // namespace

bool Row::has_content() const {
  return used_cells() > 0 || (cells.size() == 1 && cells[0].is_quoted);
}

std::size_t Row::used_cells() const {
  const auto is_used = [](const Cell& cell) { return cell.kind != CellKind::Empty; };
  return cells.rend() - std::find_if(cells.rbegin(), cells.rend(), is_used);
}

std::size_t Row::count_of(bool (*is_wanted)(CellKind)) const {
  return std::count_if(cells.begin(), cells.end(),
                       [&](const Cell& cell) { return is_wanted(cell.kind); });
}

bool RowReader::next(Row& row) {
  if (rest_.empty()) {
    return false;
  }
  const char* start = rest_.data();
  row.line = line_;
  row.cells.clear();
  skip_padding();
  row.is_comment = is_comment_line(rest_);
  if (row.is_comment) {
    skip_line();
  }
  for (bool has_more = !is_at_line_end(); has_more;) {
    if (std::ssize(row.cells) == kRowCellLimit.maximum) {
      require_within(kRowCellLimit, kRowCellLimit.maximum + 1);
    }
    read_cell(row.cells.emplace_back());
    if (separator_ == kBlanks && rest_.starts_with("# ") && is_number(row.cells.back().kind)) {
      skip_line();  // A comment, as np.loadtxt reads it.
    }
    has_more = !is_at_line_end();
    rest_.remove_prefix(has_more && separator_ != kBlanks ? 1 : 0);
  }
  row.text = {start, rest_.data()};
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
  ++line_;
  return true;
}

void RowReader::read_cell(Cell& cell) {
  skip_padding();
  if (skip_plain_number(cell)) {
    skip_padding();
    return;
  }
  if (!rest_.starts_with('"') || !skip_quoted_cell(cell)) {
    const auto end = std::find_if(rest_.begin(), rest_.end(),
                                  [&](char character) { return ends_cell(character); });
    cell.text = {rest_.begin(), end};
    rest_.remove_prefix(cell.text.size());
  }
  skip_padding();
  cell.text = trimmed(cell.text);
  cell.kind = kind_of_cell(cell.text);
}

bool RowReader::skip_plain_number(Cell& cell) {
  const char* text_end = rest_.data() + rest_.size();
  const PlainNumber number = read_plain_number(rest_.data(), text_end);
  if (number.end == nullptr || number.end >= text_end || !ends_cell(*number.end)) {
    return false;
  }
  cell.text = {rest_.data(), number.end};
  cell.kind = number.is_integer ? CellKind::Integer : CellKind::Float;
  cell.value = number.value;
  rest_.remove_prefix(cell.text.size());
  return true;
}

bool RowReader::skip_quoted_cell(Cell& cell) {
  std::size_t close = rest_.find('"', 1);
  while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\"")) {
    close = rest_.find('"', close + 2);
  }
  if (close == std::string_view::npos) {
    return false;
  }
  const std::size_t next =
      separator_ == kBlanks ? close + 1 : rest_.find_first_not_of(' ', close + 1);
  if (next < rest_.size() && !ends_cell(rest_[next])) {
    return false;
  }
  cell = {.text = rest_.substr(1, close - 1), .is_quoted = true};
  line_ += std::count(cell.text.begin(), cell.text.end(), '\n');
  rest_.remove_prefix(close + 1);
  return true;
}

bool RowReader::is_at_line_end() const {
  return rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r';
}

bool RowReader::ends_cell(char character) const {
  return character == separator_ || character == '\n' || character == '\r' ||
         (character == '\t' && separator_ == kBlanks);
}

void RowReader::skip_line() {
  rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
}

void RowReader::skip_padding() {
  while (!rest_.empty() &&
         (rest_.front() == ' ' || (rest_.front() == '\t' && separator_ != '\t'))) {
    rest_.remove_prefix(1);
  }
}

char declared_separator(std::string_view text) {
  text.remove_prefix(text.starts_with('"') ? 1 : 0);
  const bool is_declared = text.size() > 5 && lower_case(text.substr(0, 4)) == "sep=" &&
                           (text[5] == '\n' || text[5] == '\r' || text[5] == '"') &&
                           kSeparators.find(text[4]) != std::string_view::npos;
  return is_declared ? text[4] : '\0';
}

char separator_of(std::string_view text, std::string_view extension) {
  if (const char declared = declared_separator(text); declared != '\0') {
    return declared;
  }
  // The end is sampled too, because a header can be longer than any sample.
  const std::size_t half = std::min(kSeparatorSampleBytes, text.size());
  const std::string_view first = text.substr(0, half);
  const std::string_view last = text.substr(std::max(half, text.size() - half));
  if (extension.starts_with(".tsv") && is_tab_table(first)) {
    return '\t';
  }
  char best = ',';
  std::int64_t best_score = 0;
  for (const char separator : kSeparators) {
    const std::int64_t score = table_score(first, separator) + table_score(last, separator);
    // Under any other separator tabs are padding, and the empty cells between them would be lost.
    const bool wins_tie = separator == '\t' && score > 0 &&
                          first.find('\t') != std::string_view::npos &&
                          first.find(best) == std::string_view::npos;
    if (score > best_score || (score == best_score && wins_tie)) {
      best = separator;
      best_score = score;
    }
  }
  return best;
}

}  // namespace tenspect
