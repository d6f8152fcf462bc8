#include "formats/delimited/table_start.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

bool is_integer_cell(CellKind kind) { return kind == CellKind::Integer; }
bool is_near_number_cell(CellKind kind) { return kind == CellKind::NearNumber; }

/// No numbers, and at least one cell of plain text, beside which "2024 results" is text too.
bool is_plain_heading(const Row& row) {
  return row.count_of(is_number) == 0 && row.count_of(is_text) > row.count_of(is_near_number_cell);
}

/// pandas names unnamed columns "0,1,2", or ",0,1,2" beside an index, and writes every float with
/// its point. "0,1" is too likely to be the first point of a curve.
bool is_default_pandas_header(const Row& row, RowReader below) {
  const bool has_index = row.cells.size() > 1 && row.cells[0].kind == CellKind::Empty;
  if (!counts_from_zero(row, has_index ? 1 : 0) || (!has_index && row.used_cells() < 3)) {
    return false;
  }
  bool has_numbers = false;
  for (Row next; below.next(next);) {
    if (has_index && next.used_cells() > 0) {
      return next.cells[0].kind != CellKind::Empty;
    }
    if (next.count_of(is_integer_cell) > 0) {
      return false;
    }
    has_numbers = has_numbers || next.count_of(is_number) > 0;
  }
  return has_numbers;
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

/// A row that is sure to be data: of the first rows with numbers, the one with the most, and then
/// with the least text. It has no cells if there is none.
Row model_row(RowReader reader) {
  constexpr int kCandidates = 20;  // More than the lines of any title or details of an export.
  const auto rank = [](const Row& row) {
    return std::pair(row.count_of(is_number), ~row.count_of(is_text));
  };
  Row model;
  int seen = 0;
  for (Row row; seen < kCandidates && reader.next(row);) {
    if (row.count_of(is_number) > 0 && (seen++ == 0 || rank(row) > rank(model))) {
      model = row;
    }
    if (model.line == row.line && row.count_of(is_number) == row.cells.size()) {
      break;
    }
  }
  return model;
}

bool has_text_over_numbers(const Row& row, const Row& model) {
  for (std::size_t i = 0; i < std::min(row.cells.size(), model.cells.size()); ++i) {
    if (is_text(row.cells[i].kind) && is_number(model.cells[i].kind)) {
      return true;
    }
  }
  return false;
}

/// The last line above `model` that could name its numbers; else 0.
std::int64_t last_heading_line(RowReader reader, const Row& model) {
  std::int64_t line = 0;
  for (Row row; reader.next(row) && row.line < model.line;) {
    line = is_plain_heading(row) && has_text_over_numbers(row, model) ? row.line : line;
  }
  return line;
}

/// A title may hold one number, as "Run 3" does, but no NaN and no more numbers than words. Below
/// the header, only a row of pure text, such as one of units, is safe to skip.
bool may_hold_values(const Row& row, bool is_below_header) {
  const auto is_value = [&](const Cell& cell) {
    return is_below_header ? cell.kind != CellKind::Empty && cell.kind != CellKind::Text
                           : cell.kind == CellKind::Float && non_finite_value(cell.text);
  };
  return std::any_of(row.cells.begin(), row.cells.end(), is_value) ||
         row.count_of(is_number) > row.count_of(is_text);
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
  const Row model = model_row(reader);
  const std::size_t width = model.used_cells();
  const std::int64_t heading_line = last_heading_line(reader, model);
  TableStart start{.data = reader, .is_separator_declared = is_declared};
  while (reader.next(row)) {
    if (row.is_comment) {
      start.headings.add(row.line, row.text);
      start.data = reader;
      continue;
    }
    if (row.used_cells() == 0 && (row.line < heading_line || !row.has_content())) {
      start.has_padded_blank |= row.line < heading_line && !row.cells.empty();
      continue;
    }
    const bool is_below_header = start.header && start.header->used_cells() == width;
    const bool is_above_header = row.line < heading_line && !is_below_header;
    bool is_heading = false;
    if (row.used_cells() == 0) {
      // A lone `""` below a title is an empty row, or a NaN; but pandas writes no NaN among
      // integers.
      is_heading = start.header && model.count_of(is_integer_cell) > 0;
    } else if (is_plain_heading(row)) {
      // Below the header, a name beside empty cells is a row of missing values.
      is_heading = is_above_header || row.cells.size() < width || width == 0 ||
                   has_text_over_numbers(row, model);
    } else if (row.count_of(is_text) == 0) {
      is_heading = (!is_below_header || row.cells[0].kind == CellKind::Empty) &&
                   is_default_pandas_header(row, reader);
    } else if (!is_below_header || row.line < heading_line) {
      is_heading = is_above_header || is_title_with_numbers(row, width);
    }
    if (!is_heading) {
      return start;
    }
    if (row.used_cells() == 0 ||
        (row.count_of(is_text) > 0 && may_hold_values(row, is_below_header))) {
      start.doubtful_headings.add(row.line, row.text);
    }
    if (is_plain_heading(row) || (row.count_of(is_text) == 0 && row.used_cells() > 0)) {
      start.header = row;
    }
    start.headings.add(row.line, row.text);
    start.data = reader;
  }
  if (start.headings.count == 0) {
    fail("is empty");
  }
  fail("holds no row of numbers, only text such as \"{}\" on line {}", excerpt(start.headings.text),
       start.headings.line);
}

}  // namespace tenspect
