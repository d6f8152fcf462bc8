#include <algorithm>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/delimited/table_survey.hpp"
#include "formats/readers.hpp"
#include "formats/text/text_file.hpp"
#include "formats/text/value_arena.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kDelimitedSampleBytes = 64 * kKiB;

/// Returns false if the value is too large for float64.
bool store_cell(const Cell& cell, DType dtype, std::byte* element) {
  if (cell.value && (dtype == DType::Float64 || dtype == DType::Int64)) {
    dtype == DType::Float64 ? store(element, *cell.value)
                            : store(element, static_cast<std::int64_t>(*cell.value));
    return true;
  }
  if (dtype == DType::Float64 || dtype == DType::Complex128) {
    const std::optional<Complex> value = value_in_cell(cell.text, cell.kind);
    if (value) {
      dtype == DType::Float64 ? store(element, value->real) : store(element, *value);
    }
    return value.has_value();
  }
  const Scalar value = *integer_in_cell(cell.text, cell.kind);
  if (const auto* narrow = std::get_if<std::int64_t>(&value)) {
    dtype == DType::Bool ? store(element, *narrow != 0) : store(element, *narrow);
  } else {
    store(element, std::get<std::uint64_t>(value));
  }
  return true;
}

void store_table(RowReader reader, const TableSurvey& survey, std::byte* element) {
  const std::size_t width_bytes = unpacked_width(survey.dtype);
  for (Row row; reader.next(row);) {
    if (!row.has_content()) {
      if (!std::binary_search(survey.nan_lines.begin(), survey.nan_lines.end(), row.line)) {
        continue;
      }
      row.cells.resize(survey.columns.back() + 1);
    }
    for (const std::size_t column : survey.columns) {
      const Cell& cell = row.cells.at(column);
      if (!store_cell(cell, survey.dtype, element)) {
        fail("line {}, column {}: {} is too large for float64 (write inf if that is meant)",
             row.line, column + 1, excerpt(cell.text));
      }
      element += width_bytes;
    }
  }
}

/// DOS tools end a text file with Ctrl-Z.
std::string_view without_end_mark(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('\x1a') ? 1 : 0));
}

/// Tells a JSON list from a table whose header starts with a bracket.
bool ends_with_bracket(const Source& source) {
  const std::int64_t size_bytes = std::min(source.size_bytes(), kKiB);
  const std::string tail = source.read_string(source.size_bytes() - size_bytes, size_bytes);
  return trimmed(tail).ends_with(']') || trimmed(tail).ends_with('}');
}

}  // namespace

bool is_delimited(const Input& input) {
  const std::string bytes = text_sample(*input.source, kDelimitedSampleBytes);
  const std::string_view sample = without_end_mark(bytes);
  if (has_binary_bytes(sample) || (is_json(input) && ends_with_bracket(*input.source))) {
    return false;
  }
  // From the first row that is mostly numbers on, most cells must be.
  RowReader reader(sample, separator_of(sample, input.extension));
  std::size_t numbers = 0;
  std::size_t texts = 0;
  for (Row row; reader.next(row);) {
    if (numbers > 0 || row.count_of(is_number) > row.count_of(is_text)) {
      numbers += row.count_of(is_number);
      texts += row.count_of(is_text);
    }
  }
  return numbers > texts;
}

void read_delimited(const Input& input, FileIndex& index) {
  const TextFile file(*input.source);
  const std::string_view text = without_end_mark(file.text());
  require_text(text.substr(0, kDelimitedSampleBytes));
  const TableStart start = find_table_start(text, input.extension);
  const TableSurvey survey = survey_table(start, index);
  const std::int64_t columns = std::ssize(survey.columns);
  const std::int64_t count = checked_multiply(survey.rows, columns);
  ValueSlot values = ValueArena().allocate(packed_bytes(survey.dtype, count));
  store_table(start.data, survey, values.data);

  // One row or one column is a vector, as np.loadtxt reads it.
  const bool is_vector = survey.rows == 1 || columns == 1;
  index.add_unnamed(
      {.dtype = survey.dtype,
       .layout = Layout::contiguous(is_vector ? Shape{count} : Shape{survey.rows, columns}),
       .bytes = std::move(values.bytes),
       .dtype_basis = DTypeBasis::Inferred});
}

}  // namespace tenspect
