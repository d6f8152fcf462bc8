#include "formats/delimited/table_survey.hpp"

#include <algorithm>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/delimited/cell_census.hpp"
#include "formats/delimited/split_numbers.hpp"

namespace tenspect {
namespace {

/// The extent of the data, before any value is judged.
struct TableOutline {
  Row first_row;
  std::int64_t rows = 0;
  /// Columns that are empty in every row lie outside these.
  std::size_t first_used = std::numeric_limits<std::size_t>::max();
  std::size_t end_used = 0;
  std::size_t fewest_cells = std::numeric_limits<std::size_t>::max();
  /// Blank rows and comments between rows of data.
  Sighting gaps;
  /// Whether the first cells are 0, 1, 2, ... or 1, 2, 3, ...
  bool counts_rows = true;
};

TableOutline outline_table(RowReader reader) {
  TableOutline outline;
  Sighting gaps;
  for (Row row; reader.next(row);) {
    if (!row.has_content()) {
      // Blank lines at either end need no note, but ",," may have been a row of missing values.
      const bool is_blank = row.cells.empty() && !row.is_comment;
      if (!is_blank || outline.rows > 0) {
        gaps.add(row.line, row.text);
      }
      outline.gaps = is_blank ? outline.gaps : gaps;
      continue;
    }
    if (outline.rows++ == 0) {
      outline.first_row = row;
    }
    outline.gaps = gaps;
    const std::int64_t from = outline.first_row.cells[0].text == "0" ? 0 : 1;
    outline.counts_rows =
        outline.counts_rows && to_integer(row.cells[0].text) == from + outline.rows - 1;
    const auto first = std::find_if(row.cells.begin(), row.cells.end(),
                                    [](const Cell& cell) { return cell.kind != CellKind::Empty; });
    const std::size_t first_used = first == row.cells.end() ? 0 : first - row.cells.begin();
    outline.first_used = std::min(outline.first_used, first_used);
    outline.end_used = std::max({outline.end_used, row.used_cells(), std::size_t{1}});
    outline.fewest_cells = std::min(outline.fewest_cells, row.cells.size());
  }
  return outline;
}

/// Holds the rows of a table to its outline and its header.
class TableSurveyor {
 public:
  explicit TableSurveyor(const TableStart& start)
      : start_(start), outline_(outline_table(start.data)), split_numbers_(start) {}

  TableSurvey run() && {
    choose_columns();
    RowReader reader = start_.data;
    for (Row row; reader.next(row);) {
      if (row.has_content()) {
        check_row(row);
      }
    }
    check_header_width();
    split_numbers_.explain(outline_.first_row, survey_.notes);
    check_numbered_header();
    survey_.rows = outline_.rows;
    survey_.dtype = census_.dtype();
    note_skipped_parts();
    note_counting_column();
    census_.explain(start_.data.separator(), survey_.notes);
    return std::move(survey_);
  }

 private:
  [[nodiscard]] std::size_t header_width() const {
    return start_.header ? start_.header->used_cells() : 0;
  }

  void choose_columns() {
    // A named column without values is missing data, not a trailing separator.
    const bool names_all =
        header_width() >= outline_.end_used && header_width() <= outline_.fewest_cells;
    survey_.end_column = names_all ? header_width() : outline_.end_used;
    const bool names_first =
        names_all && header_width() > 1 && start_.header->cells[0].kind != CellKind::Empty;
    survey_.first_column = names_first ? 0 : outline_.first_used;
    const std::vector<Cell>& first = outline_.first_row.cells;
    // R's write.table quotes the labels, and leaves their column out of the header.
    const bool is_from_r = header_width() + 1 == outline_.end_used && first.size() > 1 &&
                           start_.header && first[0].is_quoted && !first[1].is_quoted &&
                           start_.header->cells[0].is_quoted && first[0].kind == CellKind::Integer;
    has_labels_ = outline_.first_used == 0 &&
                  (is_from_r || (names_all && starts_with_unnamed_column(*start_.header)));
    survey_.first_column = has_labels_ ? 1 : survey_.first_column;
  }

  void check_row(const Row& row) {
    const std::size_t end = std::min(row.cells.size(), survey_.end_column);
    for (std::size_t column = survey_.first_column; column < end; ++column) {
      if (is_text(row.cells[column].kind)) {
        fail_text(row, column);
      }
      census_.add(row.line, row.cells[column]);
    }
    const Row& first = outline_.first_row;
    const bool is_short = row.cells.size() < survey_.end_column;
    const bool is_first_short = first.cells.size() < survey_.end_column;
    if (is_first_short ? row.used_cells() > first.cells.size() : is_short) {
      fail("line {} has {}, but line {} has {} ({})", row.line,
           count_text(std::ssize(row.cells), "cell"), first.line, first.cells.size(),
           start_.data.separator() == ',' && survey_.end_column == 2
               ? "if the commas are decimal marks, add a first line \"sep=;\""
               : "give every row the same number, with nan for a missing value");
    }
    split_numbers_.add(row);
  }

  [[noreturn]] void fail_text(const Row& row, std::size_t column) const {
    const Cell& cell = row.cells[column];
    const bool is_named = header_width() == survey_.end_column;
    std::string_view fix = "correct it, remove its column, or start the line with # to skip it";
    if (cell.kind == CellKind::NearNumber && has_digit_groups(cell.text)) {
      fix = "save the numbers with one decimal mark and no thousands separator";
    } else if (row.line == outline_.first_row.line && !start_.header) {
      fix = "if this line is a header, start it with #; else correct the cell or remove its column";
    }
    fail("line {}, column {}{}: \"{}\" is not a number ({})", row.line, column + 1,
         is_named ? fmt::format(" ({})", excerpt(start_.header->cells[column].text)) : "",
         excerpt(cell.text), fix);
  }

  /// Names may hold blanks, and one cell is a title; otherwise the header shows the true width.
  void check_header_width() const {
    const bool is_titled = start_.header && start_.header->count_of(is_text) <= 1 &&
                           start_.header->count_of(is_number) == 0;
    if (!start_.header || is_titled || has_labels_ || start_.data.separator() == kBlanks ||
        header_width() == survey_.end_column || start_.header->cells.size() == survey_.end_column ||
        survey_.end_column == 1) {
      return;
    }
    fail(
        "the header on line {} has {}, but line {} has {} (if it is a title, start it with #; if "
        "numbers hold the separator, save them with decimal points and no thousands separator)",
        start_.header->line, count_text(static_cast<std::int64_t>(header_width()), "name"),
        outline_.first_row.line, count_text(static_cast<std::int64_t>(survey_.end_column), "cell"));
  }

  void note_skipped_parts() {
    std::vector<std::string>& notes = survey_.notes;
    if (start_.skipped_lines > 0) {
      notes.push_back(fmt::format("skipped {} of header or title, from line {}: \"{}\"",
                                  count_text(start_.skipped_lines, "line"),
                                  start_.first_skipped.line, excerpt(start_.first_skipped.text)));
    }
    if (has_labels_) {
      notes.emplace_back("skipped column 1 as row labels, because the header gives it no name");
    } else if (survey_.first_column > 0) {
      notes.push_back(
          fmt::format("skipped {} on the left",
                      count_text(static_cast<std::int64_t>(survey_.first_column), "empty column")));
    }
    if (outline_.fewest_cells > survey_.end_column && header_width() != survey_.end_column) {
      const auto count = static_cast<std::int64_t>(outline_.fewest_cells - survey_.end_column);
      notes.push_back(fmt::format("skipped {} on the right", count_text(count, "empty column")));
    }
    if (outline_.gaps.count > 0) {
      notes.push_back(fmt::format("skipped {}, the first on line {}",
                                  count_text(outline_.gaps.count, "empty or comment row"),
                                  outline_.gaps.line));
    }
  }

  void note_counting_column() {
    if (outline_.counts_rows && outline_.rows > 2 && survey_.first_column == 0 &&
        survey_.end_column > 1) {
      survey_.notes.emplace_back(
          "kept column 1 as data, though it counts the rows as an index would");
    }
  }

  /// pandas names unnamed columns 0, 1, 2, ..., and writes every float with a point.
  void check_numbered_header() {
    const Row& first = outline_.first_row;
    if (start_.header || outline_.rows < 2 || !counts_from_zero(first, 0)) {
      return;
    }
    const auto width = static_cast<std::int64_t>(first.used_cells());
    const bool is_unlike_the_rest = census_.integer_count() == width;
    if (is_unlike_the_rest && width > 1) {
      fail(
          "line {}: \"{}\" could be the header that pandas gives unnamed columns, or values (start "
          "the line with # to skip it, or write 0.0 for 0 to keep it)",
          first.line, excerpt(first.text));
    }
    if (is_unlike_the_rest || width > 1) {
      survey_.notes.push_back(fmt::format(
          "read line {} as data, though \"{}\" is also the header that pandas gives unnamed "
          "columns; start it with # to skip it",
          first.line, excerpt(first.text)));
    }
  }

  const TableStart& start_;
  TableOutline outline_;
  TableSurvey survey_;
  CellCensus census_;
  SplitNumberWatch split_numbers_;
  bool has_labels_ = false;
};

}  // namespace

TableSurvey survey_table(const TableStart& start) { return TableSurveyor(start).run(); }

}  // namespace tenspect
