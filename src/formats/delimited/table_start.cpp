#include "formats/delimited/table_start.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

bool is_near_number_cell(CellKind kind) { return kind == CellKind::NearNumber; }

/// Text, and nothing that could be a value. One cell such as "2024 results" is no sign of data.
bool is_plain_heading(const Row& row) {
  return row.count_of(is_number) == 0 && row.count_of(is_text) > row.count_of(is_near_number_cell);
}

/// pandas writes ",0,1,2" above an unnamed index and unnamed columns.
bool is_default_pandas_header(const Row& row, RowReader below) {
  Row next;
  while (below.next(next) && next.used_cells() == 0) {
  }
  return row.cells.size() > 1 && row.cells[0].kind == CellKind::Empty && counts_from_zero(row, 1) &&
         next.used_cells() > 0 && next.cells[0].kind != CellKind::Empty;
}

/// Whether a row that mixes text with what may be values is a title, such as "Run 3" or
/// "Exported,2024-01-05". Only a different width from the numbers below tells it from bad data.
bool is_title_with_numbers(const Row& row, std::size_t data_width) {
  const auto first = std::find_if(row.cells.begin(), row.cells.end(),
                                  [](const Cell& cell) { return cell.kind != CellKind::Empty; });
  const bool has_words = first->kind == CellKind::Text ||
                         (row.count_of(is_number) == 0 && !has_digit_groups(first->text)) ||
                         2 * row.count_of(is_number) <= row.count_of(is_text);
  return has_words && data_width != 0 && row.used_cells() != data_width &&
         row.cells.size() != data_width;
}

/// The cells in the first row that has numbers and no text; 0 if there is none.
std::size_t first_numeric_width(RowReader reader) {
  for (Row row; reader.next(row);) {
    if (row.count_of(is_number) > 0 && row.count_of(is_text) == 0) {
      return row.used_cells();
    }
  }
  return 0;
}

}  // namespace

bool counts_from_zero(const Row& row, std::size_t first) {
  const std::size_t end = row.used_cells();
  for (std::size_t i = first; i < end; ++i) {
    if (row.cells[i].text != std::to_string(i - first)) {
      return false;
    }
  }
  return end > first;
}

bool starts_with_unnamed_column(const Row& header) {
  return header.used_cells() > 1 && header.cells[1].kind != CellKind::Empty &&
         (header.cells[0].kind == CellKind::Empty || header.cells[0].text == "Unnamed: 0");
}

TableStart find_table_start(std::string_view text, std::string_view extension) {
  RowReader reader(text, separator_of(text, extension));
  Row row;
  const bool is_declared = declared_separator(text) != '\0';
  if (is_declared) {
    reader.next(row);
  }
  const std::size_t data_width = first_numeric_width(reader);
  TableStart start{.data = reader, .is_separator_declared = is_declared};
  while (reader.next(row)) {
    if (!row.is_comment && !row.has_content()) {
      continue;
    }
    if (!row.is_comment) {
      const bool has_text = row.count_of(is_text) > 0;
      const bool is_labelled = start.header && starts_with_unnamed_column(*start.header) &&
                               row.used_cells() > 1 && !is_text(row.cells[1].kind);
      if (!is_labelled && (is_plain_heading(row) || is_default_pandas_header(row, reader))) {
        start.header = row;
      } else if (is_labelled || !has_text || !is_title_with_numbers(row, data_width)) {
        return start;
      }
    }
    start.data = reader;
    if (start.skipped_lines++ == 0) {
      start.first_skipped = row;
    }
  }
  if (start.skipped_lines == 0) {
    fail("is empty");
  }
  fail("holds no row of numbers, only text such as \"{}\" on line {}",
       excerpt(start.first_skipped.text), start.first_skipped.line);
}

}  // namespace tenspect
