#include "formats/delimited/split_numbers.hpp"

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

bool is_bare_integer(const Cell& cell) { return cell.kind == CellKind::Integer && !cell.is_quoted; }

bool could_be_one_number(const Cell& left, const Cell& right) {
  return is_bare_integer(left) && is_number(right.kind) && is_decimal_digit(right.text.front()) &&
         left.text.data() + left.text.size() + 1 == right.text.data();
}

bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && is_decimal_digit(text[1]);
}

void require_no_spaced_thousands(const Row& row) {
  if (trimmed(row.text).find('\t') == std::string_view::npos) {
    return;
  }
  for (std::size_t i = 1; i < row.cells.size(); ++i) {
    const std::string_view left = row.cells[i - 1].text;
    const std::string_view right = row.cells[i].text;
    if (could_be_one_number(row.cells[i - 1], row.cells[i]) && *(right.data() - 1) == ' ' &&
        right.substr(0, right.find_first_of(".,")).size() == 3) {
      fail(
          "line {}: between tabs, \"{} {}\" could be one number or two (separate cells with tabs "
          "alone, and save the numbers with no thousands separator)",
          row.line, excerpt(left), excerpt(right));
    }
  }
}

}  // namespace

SplitNumberWatch::SplitNumberWatch(const TableStart& start)
    : start_(start), separator_(start.is_separator_declared ? '\0' : start.data.separator()) {}

void SplitNumberWatch::add(const Row& row) {
  if (separator_ == ',') {
    add_comma_row(row);
  } else if (separator_ == kBlanks) {
    require_no_spaced_thousands(row);
  }
}

void SplitNumberWatch::add_comma_row(const Row& row) {
  std::size_t joints = 0;
  for (std::size_t i = 1; i < row.cells.size(); ++i) {
    if (!could_be_one_number(row.cells[i - 1], row.cells[i])) {
      continue;
    }
    const std::string_view left = row.cells[i - 1].text;
    const std::string_view right = row.cells[i].text;
    joints += is_bare_integer(row.cells[i]) ? 1 : 0;
    // Zeros on both sides are padding, as "%03d" writes it.
    if (left == "-0" || (has_leading_zero(right) && !has_leading_zero(left))) {
      odd_pairs_.add(row.line, {left.data(), right.data() + right.size()});
    }
  }
  is_all_pairs_ = is_all_pairs_ && row.cells.size() <= 2 && joints + 1 == row.cells.size();
}

void SplitNumberWatch::explain(const Row& first, std::vector<std::string>& notes) const {
  constexpr std::string_view kAdvice =
      R"(add a first line "sep=;" for decimal commas or "sep=," for two columns)";
  const std::optional<Row>& header = start_.header;
  if (separator_ != ',' || (header && header->used_cells() == first.used_cells())) {
    return;
  }
  if (is_all_pairs_ && odd_pairs_.count > 0) {
    fail("line {}: \"{}\" could be one number or two ({})", odd_pairs_.line,
         excerpt(odd_pairs_.text), kAdvice);
  }
  if (is_all_pairs_ && first.cells.size() == 2 && header && header->cells.size() == 1 &&
      header->line + 1 == first.line) {
    fail("line {}: \"{}\" could be one number under the header \"{}\", or two under a title ({})",
         first.line, excerpt(first.text), excerpt(header->text), kAdvice);
  }
  if (odd_pairs_.count > 0) {
    notes.push_back(fmt::format(
        "read \"{}\" on line {} as two numbers; if it is one, save the file with decimal points "
        "and no thousands separator",
        excerpt(odd_pairs_.text), odd_pairs_.line));
  }
}

}  // namespace tenspect
