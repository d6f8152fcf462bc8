#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "formats/delimited/table_start.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// What a first pass over the data finds.
struct TableSurvey {
  std::int64_t rows = 0;
  /// The values lie in these cells of each row; others are empty or are row labels.
  std::size_t first_column = 0;
  std::size_t end_column = 0;
  /// Bool, int64, uint64, float64 or complex128.
  DType dtype = DType::Bool;
  /// Say what was skipped, filled in or open to doubt.
  std::vector<std::string> notes;
};

/// Throws an `Error` that names the line, the value and the fix for whatever is not a number, for
/// a row of another length, and for numbers that could be read in two ways.
[[nodiscard]] TableSurvey survey_table(const TableStart& start);

}  // namespace tenspect
