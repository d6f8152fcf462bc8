#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/delimited/cell.hpp"

namespace tenspect {

/// As a separator, stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

struct Cell {
  /// Trimmed, and without its quotes.
  std::string_view text;
  CellKind kind = CellKind::Empty;
  bool is_quoted = false;
  /// For a plain number, which is cheaper to read than to tell apart from other text.
  std::optional<double> value;
};

struct Row {
  /// Where it starts, counted from 1.
  std::int64_t line = 0;
  std::string_view text;
  /// Starts with "#". It has no cells, and nor has a line of nothing but blanks.
  bool is_comment = false;
  std::vector<Cell> cells;

  /// Whether some cell is not empty. A lone `""` counts: it is how pandas writes a missing value.
  [[nodiscard]] bool has_content() const;
  /// One past the last cell that is not empty.
  [[nodiscard]] std::size_t used_cells() const;
  [[nodiscard]] std::size_t count_of(bool (*is_wanted)(CellKind)) const;
};

/// Splits text into rows of cells. Lines end in LF, CRLF or CR, and a quoted cell may span them.
/// A cell with a stray quote is text; only a row past the limit on cells is an `Error`. Copies go
/// on independently.
class RowReader {
 public:
  /// `text` lies in a buffer that ends in a zero byte.
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// Returns false at the end. `row` keeps its memory between calls.
  bool next(Row& row);

  [[nodiscard]] char separator() const noexcept { return separator_; }

 private:
  void read_cell(Cell& cell);
  [[nodiscard]] bool skip_plain_number(Cell& cell);
  [[nodiscard]] bool skip_quoted_cell(Cell& cell);
  [[nodiscard]] bool is_at_line_end() const;
  [[nodiscard]] bool ends_cell(char character) const;
  void skip_line();
  void skip_padding();

  std::string_view rest_;
  char separator_;
  std::int64_t line_ = 1;
};

/// The separator that a first line such as "sep=;" names, as Excel reads it; else 0.
[[nodiscard]] char declared_separator(std::string_view text);

/// The declared separator, else the one under which the start of `text` is most like a table of
/// numbers. Under the extension ".tsv", the tab only has to fit.
[[nodiscard]] char separator_of(std::string_view text, std::string_view extension);

}  // namespace tenspect
