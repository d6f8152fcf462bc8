#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/delimited/rows.hpp"

namespace tenspect {

/// What stands above a table's numbers.
struct TableStart {
  /// Its next row with content is the first row of data.
  RowReader data;
  /// By a first line such as "sep=;".
  bool is_separator_declared = false;
  /// The last line of text above the data, which may name the columns.
  std::optional<Row> header;
  /// Titles, the header and comments; blank lines do not count.
  std::int64_t skipped_lines = 0;
  /// The first of them.
  Row first_skipped;
};

/// Throws `Error` if there are no numbers, or if a line could as well be a damaged row of data.
[[nodiscard]] TableStart find_table_start(std::string_view text, std::string_view extension);

/// Whether the cells from `first` on are 0, 1, 2, ..., as pandas names unnamed columns.
[[nodiscard]] bool counts_from_zero(const Row& row, std::size_t first);

/// Whether `header` leaves its first column unnamed, as pandas and R do above row labels.
[[nodiscard]] bool starts_with_unnamed_column(const Row& header);

}  // namespace tenspect
