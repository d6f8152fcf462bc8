#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "formats/delimited/table_start.hpp"
#include "formats/file_index.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// Which cells of a table are its values.
struct TableSurvey {
  std::int64_t rows = 0;
  /// The cells of a row that hold values; the others are empty, row labels or text.
  std::vector<std::size_t> columns;
  /// The lines, in order, that hold only separators and are read as NaN.
  std::vector<std::int64_t> nan_lines;
  /// Bool, int64, uint64, float64 or complex128.
  DType dtype = DType::Bool;
};

/// Tells `index` what is skipped, filled in or open to doubt. Throws an `Error` that names the
/// line, the value and the fix for text among numbers, for a row of another length, and for numbers
/// that could be read in two ways.
[[nodiscard]] TableSurvey survey_table(const TableStart& start, FileIndex& index);

}  // namespace tenspect
