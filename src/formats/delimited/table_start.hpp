#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/delimited/rows.hpp"

namespace tenspect {

/// How often something occurs in a table, and where first.
struct Sighting {
  std::int64_t count = 0;
  std::int64_t line = 0;
  std::string_view text;

  void add(std::int64_t at_line, std::string_view with_text) {
    if (count++ == 0) {
      line = at_line;
      text = with_text;
    }
  }
};

/// What stands above a table's numbers.
struct TableStart {
  /// Its next row with content is the first row of data.
  RowReader data;
  /// By a first line such as "sep=;".
  bool is_separator_declared = false;
  /// Whether an empty row above the header has its separators, as a spreadsheet saves one.
  bool has_padded_blank = false;
  /// The last line of text above the data, which may name the columns.
  std::optional<Row> header;
  /// Titles, the header and comments; blank lines do not count.
  Sighting headings;
  /// Those of them that may be values after all.
  Sighting doubtful_headings;
};

/// Throws `Error` if there are no numbers.
[[nodiscard]] TableStart find_table_start(std::string_view text, std::string_view extension);

/// Whether the cells from `first` on are 0, 1, 2, ..., as pandas names unnamed columns.
[[nodiscard]] bool counts_from_zero(const Row& row, std::size_t first);

/// Whether `header` leaves its first column unnamed, as pandas and R do above row labels.
[[nodiscard]] bool starts_with_unnamed_column(const Row& header);

}  // namespace tenspect
