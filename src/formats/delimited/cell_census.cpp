#include "formats/delimited/cell_census.hpp"

#include <algorithm>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {

void CellCensus::add(std::int64_t line, const Cell& cell) {
  static_assert(DType::Bool < DType::Int64 && DType::Int64 < DType::Float64 &&
                DType::Float64 < DType::Complex128);
  DType needed = DType::Float64;
  if (cell.kind == CellKind::Bool) {
    needed = DType::Bool;
  } else if (cell.kind == CellKind::Integer) {
    needed = DType::Int64;
    add_integer(line, cell);
  } else if (cell.kind == CellKind::Complex) {
    needed = DType::Complex128;
  } else if (cell.kind == CellKind::CommaFloat) {
    commas_.add(line, cell.text);
    has_decimal_comma_ = has_decimal_comma_ || !could_be_thousands(cell.text);
  } else if (cell.kind != CellKind::Float) {
    missing_.add(line, cell.text);
  } else if (!has_decimal_point_ && cell.text.find('.') != std::string_view::npos &&
             !non_finite_value(cell.text)) {
    points_.add(line, cell.text);
    has_decimal_point_ = !could_be_thousands(cell.text);
    has_padded_point_ |= cell.text.ends_with('0');
  }
  widest_ = std::max(widest_, needed);
}

void CellCensus::add_integer(std::int64_t line, const Cell& cell) {
  constexpr std::size_t kDigitsThatAreExact = 15;
  ++integer_count_;
  if (!is_decimal_digit(cell.text.front()) && !cell.text.starts_with('+')) {
    negative_.add(line, cell.text);
  }
  if (cell.text.size() <= kDigitsThatAreExact) {
    return;
  }
  const std::optional<Scalar> value = integer_in_cell(cell.text, cell.kind);
  if (!value) {
    above_64_bits_.add(line, cell.text);
  } else if (std::holds_alternative<std::uint64_t>(*value)) {
    above_int64_.add(line, cell.text);
  }
  const std::string_view digits = cell.text.substr(cell.text.starts_with('+') ? 1 : 0);
  if (inexact_.count == 0 && is_rounded_integer(digits, nearest_double(digits).value_or(0))) {
    inexact_.add(line, cell.text);
  }
}

DType CellCensus::dtype() const {
  if (widest_ != DType::Int64) {
    return widest_;
  }
  if (above_64_bits_.count > 0 || (above_int64_.count > 0 && negative_.count > 0)) {
    const Sighting& large = above_64_bits_.count > 0 ? above_64_bits_ : above_int64_;
    fail(
        "line {}: with {}, the integers fit neither int64 nor uint64 (add \".0\" to it to read "
        "them all as float64)",
        large.line, excerpt(large.text));
  }
  return above_int64_.count > 0 ? DType::UInt64 : DType::Int64;
}

void CellCensus::explain(std::vector<std::string>& notes) const {
  if (missing_.count > 0) {
    notes.push_back(fmt::format("read {} as NaN, the first on line {}",
                                count_text(missing_.count, "empty or missing cell"),
                                missing_.line));
  }
  if (inexact_.count > 0 && widest_ >= DType::Float64) {
    notes.push_back(
        fmt::format("integers among floats, such as {} on line {}, were rounded to float64",
                    excerpt(inexact_.text), inexact_.line));
  }
}

void CellCensus::explain_marks(char separator, bool has_mixed_column,
                               std::vector<std::string>& notes) const {
  if (commas_.count > 0 && points_.count > 0) {
    fail(
        "line {} has \"{}\" and line {} has \"{}\", so a comma or a point separates thousands or "
        "is a slip (save the numbers with one decimal mark and no thousands separator)",
        commas_.line, excerpt(commas_.text), points_.line, excerpt(points_.text));
  }
  // Semicolons separate cells where the comma is the decimal mark.
  if (commas_.count > 0 && !has_decimal_comma_ && separator != ';') {
    fail(
        "line {}: the comma in \"{}\" could be a decimal mark or separate thousands (save the "
        "numbers with decimal points and no thousands separator)",
        commas_.line, excerpt(commas_.text));
  }
  if (commas_.count > 0) {
    notes.push_back(fmt::format("read commas as decimal marks, as in \"{}\" on line {}",
                                excerpt(commas_.text), commas_.line));
  }
  if (points_.count == 0 || has_decimal_point_) {
    return;
  }
  // "%.3f" would give every number its point, and "%g" would drop the zeros that end one.
  if (separator == ';' ? integer_count_ > 0 : has_mixed_column && has_padded_point_) {
    fail(
        "line {}: the point in \"{}\" could be a decimal mark or separate thousands (add a 0 "
        "after it to keep it, or save the numbers with no thousands separator)",
        points_.line, excerpt(points_.text));
  }
  if (separator == ';') {
    notes.push_back(fmt::format(
        "read points as decimal marks, as in \"{}\" on line {}; remove them if they separate "
        "thousands",
        excerpt(points_.text), points_.line));
  }
}

}  // namespace tenspect
