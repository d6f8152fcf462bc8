#include "formats/delimited/table_survey.hpp"

#include <algorithm>
#include <limits>
#include <string>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/delimited/cell_census.hpp"
#include "formats/delimited/split_numbers.hpp"
#include "formats/text/field_sense.hpp"
#include "formats/text/value_arena.hpp"

namespace tenspect {
namespace {

/// The kinds of cell in one column.
struct ColumnTally {
  std::int64_t numbers = 0;
  std::int64_t integers = 0;
  std::int64_t near_numbers = 0;
  std::int64_t words = 0;
  std::int64_t missing = 0;
  /// Ids such as "3f2a" and "9e12" are text alike, and so are comments that nobody has written.
  bool is_named_text = false;

  [[nodiscard]] bool is_empty() const { return numbers + near_numbers + words + missing == 0; }
  /// Otherwise any words in it are damaged numbers.
  [[nodiscard]] bool is_text() const { return is_named_text || words > numbers + near_numbers; }
};

/// The extent of the data, before any value is judged.
struct TableOutline {
  Row first_row;
  std::int64_t last_line = 0;
  std::int64_t rows = 0;
  /// Up to the last one that is not empty in every row.
  std::vector<ColumnTally> columns;
  std::size_t fewest_cells = std::numeric_limits<std::size_t>::max();
  /// Whether the first cells are 0, 1, 2, ... or 1, 2, 3, ...
  bool counts_rows = true;
};

TableOutline outline_table(RowReader reader) {
  TableOutline outline;
  for (Row row; reader.next(row);) {
    if (!row.has_content()) {
      continue;
    }
    if (outline.rows++ == 0) {
      outline.first_row = row;
    }
    outline.last_line = row.line;
    const std::int64_t from = outline.first_row.cells[0].text == "0" ? 0 : 1;
    outline.counts_rows =
        outline.counts_rows && to_integer(row.cells[0].text) == from + outline.rows - 1;
    outline.fewest_cells = std::min(outline.fewest_cells, row.cells.size());
    const std::size_t used = std::max<std::size_t>(row.used_cells(), 1);
    outline.columns.resize(std::max(outline.columns.size(), used));
    for (std::size_t i = 0; i < used; ++i) {
      const CellKind kind = row.cells[i].kind;
      ColumnTally& tally = outline.columns[i];
      if (is_number(kind)) {
        ++tally.numbers;
        tally.integers += kind == CellKind::Integer ? 1 : 0;
      } else if (kind != CellKind::Empty) {
        ++(kind == CellKind::Text      ? tally.words
           : kind == CellKind::Missing ? tally.missing
                                       : tally.near_numbers);
      }
    }
  }
  return outline;
}

std::int64_t blanks_in(const Row& row) { return std::ranges::count(row.text, kBlanks); }

std::int64_t significant_digits_in(std::string_view decimal) {
  decimal = decimal.substr(0, decimal.find('e'));
  decimal.remove_prefix(std::min(decimal.find_first_of("123456789"), decimal.size()));
  return std::ranges::count_if(decimal, [](char digit) { return digit != '.'; });
}

SkippedContent numbers_if(bool may_be_numbers) {
  return may_be_numbers ? SkippedContent::Numbers : SkippedContent::Other;
}

/// Holds the rows of a table to its outline and its header.
class TableSurveyor {
 public:
  TableSurveyor(const TableStart& start, FileIndex& index)
      : start_(start), index_(index), outline_(outline_table(start.data)), split_numbers_(start) {}

  TableSurvey run() && {
    skip_headings();
    choose_columns();
    if (start_.data.separator() == kBlanks || outline_.first_row.cells.size() == 1) {
      spare_blanks_ = blanks_in(outline_.first_row) + 1 - static_cast<std::int64_t>(end_column_);
    }
    RowReader reader = start_.data;
    for (Row row; reader.next(row);) {
      row.has_content() ? check_row(row) : add_empty_row(row);
    }
    check_header_width();
    std::vector<std::string> notes;
    split_numbers_.explain(outline_.first_row, notes);
    check_numbered_header();
    check_unnamed_text_columns();
    settle_empty_cells();
    survey_.rows = outline_.rows + std::ssize(survey_.nan_lines);
    survey_.dtype = census_.dtype();
    if (outline_.counts_rows && outline_.rows > 2 && survey_.columns[0] == 0 &&
        survey_.columns.size() > 1) {
      notes.emplace_back("kept column 1 as data, though it counts the rows as an index would");
    }
    const auto is_mixed = [](const ColumnTally& column) {
      return column.integers > 0 && column.integers < column.numbers;
    };
    census_.explain_marks(start_.data.separator(),
                          std::any_of(outline_.columns.begin(), outline_.columns.end(), is_mixed),
                          notes);
    census_.explain(notes);
    for (std::string& note : notes) {
      index_.add_note(std::move(note));
    }
    return std::move(survey_);
  }

 private:
  [[nodiscard]] std::size_t header_width() const {
    return start_.header ? start_.header->used_cells() : 0;
  }

  /// "column 2 (loss)".
  [[nodiscard]] std::string column_text(std::size_t column) const {
    return header_width() == end_column_ ? fmt::format("column {} ({})", column + 1,
                                                       excerpt(start_.header->cells[column].text))
                                         : fmt::format("column {}", column + 1);
  }

  void skip(const std::string& reason, SkippedContent content) {
    index_.add_note(reason);
    index_.skip({}, reason, content);
  }

  void skip_headings() {
    if (const Sighting& lines = start_.headings; lines.count > 0) {
      skip(fmt::format("skipped {} of header or title, from line {}: \"{}\"",
                       count_text(lines.count, "line"), lines.line, excerpt(lines.text)),
           SkippedContent::Other);
    }
    if (const Sighting& lines = start_.doubtful_headings; lines.count > 0) {
      skip(fmt::format("line {}, \"{}\", was taken for a title but may hold values (correct it, or "
                       "start it with #)",
                       lines.line, excerpt(lines.text)),
           SkippedContent::Numbers);
    }
  }

  void choose_columns() {
    std::vector<ColumnTally>& columns = outline_.columns;
    const std::size_t end_used = columns.size();
    const auto is_used = [](const ColumnTally& column) { return !column.is_empty(); };
    const std::size_t first_used =
        (std::find_if(columns.begin(), columns.end(), is_used) - columns.begin()) % end_used;
    // A named column without values is missing data, not a trailing separator.
    const bool names_all = header_width() >= end_used && header_width() <= outline_.fewest_cells;
    end_column_ = names_all ? header_width() : end_used;
    columns.resize(end_column_);
    const bool names_first =
        names_all && header_width() > 1 && start_.header->cells[0].kind != CellKind::Empty;
    const std::vector<Cell>& first = outline_.first_row.cells;
    // R's write.table quotes the labels, and leaves their column out of the header.
    const bool is_from_r =
        header_width() + 1 == end_used && first.size() > 1 && start_.header && first[0].is_quoted &&
        start_.header->cells[0].is_quoted &&
        std::any_of(first.begin(), first.end(), [](const Cell& cell) { return !cell.is_quoted; });
    // Between blanks, the empty name that pandas gives its index is only an indent.
    const bool is_printed = header_width() + 1 == end_used && start_.header &&
                            start_.header->text.starts_with(start_.data.separator()) &&
                            outline_.counts_rows;
    has_labels_ = first_used == 0 && (is_from_r || is_printed ||
                                      (names_all && starts_with_unnamed_column(*start_.header)));
    empty_left_ = has_labels_ || names_first ? 0 : first_used;
    if (has_labels_) {
      skip("skipped column 1 as row labels, because the header gives it no name",
           SkippedContent::Other);
    }
    for (std::size_t i = 0; names_all && i < end_column_; ++i) {
      const bool lacks_values = columns[i].numbers + columns[i].near_numbers == 0;
      columns[i].is_named_text = (columns[i].words > 0 || lacks_values) &&
                                 sense_of_field(start_.header->cells[i].text) == FieldSense::Text;
    }
    // In a lone row, or with no numbers beside it, a word is more likely a mistake than a column.
    const bool allows_text = (start_.header || outline_.rows > 1) &&
                             std::any_of(columns.begin() + (has_labels_ ? 1 : 0), columns.end(),
                                         [](const ColumnTally& column) {
                                           return column.numbers > 0 && !column.is_text();
                                         });
    for (std::size_t i = has_labels_ ? 1 : empty_left_; i < end_column_; ++i) {
      if (!allows_text || !columns[i].is_text()) {
        survey_.columns.push_back(i);
      } else {
        const std::int64_t numbers = columns[i].is_named_text ? 0 : columns[i].numbers;
        skip(fmt::format("skipped {}, which holds text{}", column_text(i),
                         numbers > 0 ? " and " + count_text(numbers, "number") : ""),
             numbers_if(numbers > 0));
      }
    }
  }

  void check_row(const Row& row) {
    for (const std::size_t column : survey_.columns) {
      if (column >= row.cells.size()) {
        break;
      }
      if (is_text(row.cells[column].kind)) {
        fail_text(row, column);
      }
      census_.add(row.line, row.cells[column]);
    }
    const Row& first = outline_.first_row;
    const bool is_first_short = first.cells.size() < end_column_;
    if (is_first_short ? row.used_cells() > first.cells.size() : row.cells.size() < end_column_) {
      fail("line {} has {}, but line {} has {} ({})", row.line,
           count_text(std::ssize(row.cells), "cell"), first.line, first.cells.size(),
           start_.data.separator() == ',' && end_column_ == 2
               ? "if the commas are decimal marks, add a first line \"sep=;\""
               : "give every row the same number, with nan for a missing value");
    }
    if (row.line == outline_.last_line && survey_.columns.size() < end_column_) {
      refuse_totals(row);
    }
    split_numbers_.add(row);
    if (spare_blanks_ > 0) {
      spare_blanks_ =
          blanks_in(row) + 1 - std::ssize(row.cells) == spare_blanks_ ? spare_blanks_ : 0;
      for (std::size_t i = 0; i < row.cells.size() && most_digits_ <= kStreamDigits; ++i) {
        most_digits_ = std::max(most_digits_, significant_digits_in(row.cells[i].text));
      }
    }
  }

  /// With its label in a column of text, a spreadsheet's last row would pass for data.
  static void refuse_totals(const Row& row) {
    for (const Cell& cell : row.cells) {
      const std::string label = lower_case(cell.text.substr(0, cell.text.find(':')));
      if (label == "total" || label == "totals" || label == "grand total" || label == "sum" ||
          label == "average") {
        fail(
            "line {}: \"{}\" could be a row of totals or of values (start the line with # to skip "
            "it, or change its label)",
            row.line, excerpt(row.text));
      }
    }
  }

  void add_empty_row(const Row& row) {
    const bool is_inside = row.line > outline_.first_row.line && row.line < outline_.last_line;
    const std::size_t cells =
        start_.data.separator() == kBlanks ? row.text.size() + 1 : row.cells.size();
    if (!row.is_comment && end_column_ > 1 && cells == outline_.fewest_cells) {
      (is_inside ? inner_bare_rows_ : outer_bare_rows_).add(row.line, row.text);
      if (is_inside) {
        survey_.nan_lines.push_back(row.line);
      }
    } else if (!row.is_comment && end_column_ == 1 && is_inside) {
      inner_bare_rows_.add(row.line, row.text);
    } else if (row.is_comment || is_inside || !row.cells.empty()) {
      blank_rows_.add(row.line, row.text);
    }
  }

  /// pandas writes a row of NaN as bare separators, and a spreadsheet writes an empty row so. But a
  /// column with a NaN in it is of floats, which pandas never writes without their points.
  void settle_empty_cells() {
    const bool may_be_pandas = census_.integer_count() == 0 && !start_.has_padded_blank;
    const auto skip_rows = [&](const Sighting& rows, std::string_view noun, bool may_be_nan) {
      if (rows.count > 0) {
        skip(fmt::format(
                 "skipped {}, the first on line {}{}", count_text(rows.count, noun), rows.line,
                 may_be_nan ? ", which may stand for NaN (write nan, or remove the row)" : ""),
             numbers_if(may_be_nan));
      }
    };
    if (may_be_pandas && !survey_.nan_lines.empty()) {
      for (const std::int64_t line : survey_.nan_lines) {
        std::for_each(survey_.columns.begin(), survey_.columns.end(),
                      [&](std::size_t) { census_.add(line, {}); });
      }
    } else {
      survey_.nan_lines.clear();
      skip_rows(inner_bare_rows_, "empty row", true);
    }
    skip_rows(outer_bare_rows_, "empty row", may_be_pandas);
    skip_rows(blank_rows_, "empty or comment row", false);
    const auto skip_columns = [&](std::size_t count, std::string_view side, bool may_be_nan) {
      if (count > 0) {
        skip(fmt::format("skipped {} {}{}",
                         count_text(static_cast<std::int64_t>(count), "empty column"), side,
                         may_be_nan
                             ? ", which may stand for NaN (write nan, or remove the separators)"
                             : ""),
             numbers_if(may_be_nan));
      }
    };
    skip_columns(empty_left_, "on the left", may_be_pandas && !start_.header);
    // Between single blanks an empty cell leaves only a spare blank, and perhaps its name.
    if (spare_blanks_ > 0 && start_.header) {
      const std::string_view names = start_.header->text;
      if (blanks_in(*start_.header) == blanks_in(outline_.first_row) && !names.ends_with(kBlanks) &&
          names.find("  ") == std::string_view::npos) {
        skip_columns(static_cast<std::size_t>(spare_blanks_), "between the blanks",
                     may_be_pandas || is_as_pandas_prints());
      }
    } else if (spare_blanks_ > 0 && most_digits_ != kStreamDigits && is_as_pandas_prints() &&
               !is_widely_spaced()) {
      doubt_empty_column("between the blanks", "the spare blanks");
    }
    const std::size_t right = std::max(outline_.fewest_cells, end_column_) - end_column_;
    if (right == 1 && !start_.header && is_as_pandas_prints()) {
      doubt_empty_column("on the right", "the separators that end the rows");
    } else {
      skip_columns(header_width() == end_column_ ? 0 : right, "on the right",
                   may_be_pandas && right > 1);
    }
  }

  /// Floats, perhaps after an index, without the zeros that printf's "%f" pads them with.
  [[nodiscard]] bool is_as_pandas_prints() const {
    const auto is_padded = [](const Cell& cell) {
      const std::string_view digits = cell.text.substr(0, cell.text.find('e'));
      return cell.kind == CellKind::Float && digits.ends_with('0') && !digits.ends_with(".0");
    };
    return census_.integer_count() == (outline_.counts_rows ? outline_.rows : 0) &&
           census_.dtype() == DType::Float64 &&
           std::ranges::none_of(outline_.first_row.cells, is_padded);
  }

  /// Whether several blanks stand between every two of three or more cells, as a writer's style.
  [[nodiscard]] bool is_widely_spaced() const {
    const std::vector<Cell>& cells = outline_.first_row.cells;
    const auto are_close = [](const Cell& left, const Cell& right) {
      return left.text.data() + left.text.size() + 1 == right.text.data();
    };
    return cells.size() > 2 && std::ranges::adjacent_find(cells, are_close) == cells.end();
  }

  /// A loop that prints "1.5," ends each row so, and so does pandas for a last column of NaN. As a
  /// plain number it stops a check for NaN, and no comparison, which the shapes settle.
  void doubt_empty_column(std::string_view place, std::string_view cause) {
    skip(fmt::format("skipped 1 empty column {}, which is checked as NaN (remove {} if it is none)",
                     place, cause),
         SkippedContent::Other);
    ValueSlot value = ValueArena().allocate(sizeof(double));
    store(value.data, std::numeric_limits<double>::quiet_NaN());
    index_.add_numbers("empty_column", {.dtype = DType::Float64,
                                        .layout = Layout::contiguous({}),
                                        .bytes = std::move(value.bytes)});
  }

  [[noreturn]] void fail_text(const Row& row, std::size_t column) const {
    const Cell& cell = row.cells[column];
    std::string_view fix = "correct it, remove its column, or start the line with # to skip it";
    if (cell.kind == CellKind::NearNumber && has_digit_groups(cell.text) && cell.text.size() > 2) {
      fix = "save the numbers with one decimal mark and no thousands separator";
    } else if (row.line == outline_.first_row.line && !start_.header) {
      fix = "if this line is a header, start it with #; else correct the cell or remove its column";
    }
    fail("line {}, {}: \"{}\" is not a number ({})", row.line, column_text(column),
         excerpt(cell.text), fix);
  }

  /// Names may hold blanks, and one cell is a title; otherwise the header shows the true width.
  void check_header_width() const {
    const bool is_titled = start_.header && start_.header->count_of(is_text) <= 1 &&
                           start_.header->count_of(is_number) == 0;
    if (!start_.header || is_titled || has_labels_ || start_.data.separator() == kBlanks ||
        header_width() == end_column_ || start_.header->cells.size() == end_column_ ||
        end_column_ == 1) {
      return;
    }
    fail(
        "the header on line {} has {}, but line {} has {} (if it is a title, start it with #; if "
        "numbers hold the separator, save them with decimal points and no thousands separator)",
        start_.header->line, count_text(static_cast<std::int64_t>(header_width()), "name"),
        outline_.first_row.line, count_text(static_cast<std::int64_t>(end_column_), "cell"));
  }

  /// Above a column of names, "country,2020,2021" looks like any other row but for its order.
  void check_unnamed_text_columns() const {
    const Row& first = outline_.first_row;
    if (header_width() == end_column_ || has_labels_ || !is_text(first.cells[0].kind)) {
      return;
    }
    std::vector<double> values;
    for (const std::size_t column : survey_.columns) {
      const Cell& cell = first.cells[column];
      values.push_back(value_in_cell(cell.text, cell.kind).value_or(Complex{}).real);
    }
    const auto falls = [](double left, double right) { return !(left < right); };
    if (values.size() == 1
            ? first.cells[survey_.columns[0]].text == "0"
            : std::adjacent_find(values.begin(), values.end(), falls) == values.end()) {
      fail(
          "line {}: \"{}\" could be a header or values (start the line with # to skip it, or add a "
          "header above it)",
          first.line, excerpt(first.text));
    }
  }

  /// For the headers "0", "0,1", ... that `find_table_start` could not tell from values.
  void check_numbered_header() {
    const Row& first = outline_.first_row;
    if (start_.header || outline_.rows < 2 || !counts_from_zero(first, 0)) {
      return;
    }
    const auto width = static_cast<std::int64_t>(first.used_cells());
    const bool is_unlike_the_rest = census_.integer_count() == width;
    if (is_unlike_the_rest) {
      fail(
          "line {}: \"{}\" could be the header that pandas gives unnamed columns, or values (start "
          "the line with # to skip it, or write 0.0 for 0 to keep it)",
          first.line, excerpt(first.text));
    }
    if (width > 1) {
      index_.add_note(fmt::format(
          "read line {} as data, though \"{}\" is also the header that pandas gives unnamed "
          "columns; start it with # to skip it",
          first.line, excerpt(first.text)));
    }
  }

  /// What C++'s streams and "%g" print. pandas prints all that a float needs.
  static constexpr std::int64_t kStreamDigits = 6;

  const TableStart& start_;
  FileIndex& index_;
  TableOutline outline_;
  TableSurvey survey_;
  CellCensus census_;
  SplitNumberWatch split_numbers_;
  /// One past the last column that has a value or a name.
  std::size_t end_column_ = 0;
  std::size_t empty_left_ = 0;
  bool has_labels_ = false;
  /// The blanks that each row has beyond one between every two cells; 0 if the rows differ in it.
  std::int64_t spare_blanks_ = 0;
  /// Of any cell, counted while there are spare blanks.
  std::int64_t most_digits_ = 0;
  /// Rows of nothing but separators, between the rows of data and beyond them.
  Sighting inner_bare_rows_;
  Sighting outer_bare_rows_;
  Sighting blank_rows_;
};

}  // namespace

TableSurvey survey_table(const TableStart& start, FileIndex& index) {
  return TableSurveyor(start, index).run();
}

}  // namespace tenspect
