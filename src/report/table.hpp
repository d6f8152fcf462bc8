#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "report/style.hpp"

namespace tenspect {

enum class Align : std::uint8_t { Left, Right };

struct Column {
  std::string heading;
  Align align = Align::Left;
};

/// Aligned columns, two spaces apart, with no white space at the ends of lines.
class Table {
 public:
  /// The heading line is left out if every heading is empty.
  explicit Table(std::vector<Column> columns);

  /// Cells are `printable` already, and may be painted. The last cell of a row that has fewer
  /// cells than columns may run past its column.
  void add_row(std::vector<std::string> cells);

  /// Of the widest line that has every column.
  [[nodiscard]] std::size_t width() const;
  void write(const TextOutput& out) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tenspect
