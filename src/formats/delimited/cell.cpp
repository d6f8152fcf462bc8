#include "formats/delimited/cell.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

constexpr double kCellNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view kTypesetMinus = "\u2212";

std::string_view without_plus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

std::optional<double> non_finite_in_cell(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  const std::string word = lower_case(text.substr(is_negative ? 1 : 0, 9));
  if (word == "inf" || word == "infinity") {
    return (is_negative ? -1 : 1) * std::numeric_limits<double>::infinity();
  }
  return word == "nan" ? std::optional(kCellNan) : std::nullopt;
}

bool is_real_in_cell(std::string_view text) {
  return is_decimal(without_plus(text)) || non_finite_in_cell(without_plus(text));
}

std::optional<double> real_in_cell(std::string_view text) {
  text = without_plus(text);
  const bool is_word = !is_decimal_digit(text.back()) && text.back() != '.';
  return is_word ? non_finite_in_cell(text) : nearest_double(text);
}

std::string with_decimal_point(std::string_view text) {
  std::string copy(text);
  std::replace(copy.begin(), copy.end(), ',', '.');
  return copy;
}

struct ComplexParts {
  std::string_view real;
  std::string_view imag;
};

/// "(1+2j)", "1-2j", "2j", and old NumPy's "(1+-2j)".
std::optional<ComplexParts> complex_parts(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
  }
  if (!text.ends_with('j')) {
    return std::nullopt;
  }
  text.remove_suffix(1);
  ComplexParts parts{"0", text};
  for (std::size_t i = 1; i < text.size(); ++i) {
    if ((text[i] == '+' || text[i] == '-') && text[i - 1] != 'e' && text[i - 1] != 'E') {
      parts = {text.substr(0, i), text.substr(text[i] == '+' ? i + 1 : i)};
      break;
    }
  }
  return is_real_in_cell(parts.real) && is_real_in_cell(parts.imag) ? std::optional(parts)
                                                                    : std::nullopt;
}

bool begins_like_number(std::string_view text) {
  if (text.starts_with(kTypesetMinus)) {
    text.remove_prefix(kTypesetMinus.size());
  }
  // The last five bytes make up a no-break space and a byte-order mark.
  const std::size_t start = text.find_first_not_of("+-.,($'=<> \xc2\xa0\xef\xbb\xbf");
  return start != std::string_view::npos && is_decimal_digit(text[start]);
}

CellKind kind_of_word(std::string_view text) {
  constexpr std::array<std::string_view, 7> kMissingWords{"na",   "n/a",  "#n/a", "<na>",
                                                          "null", "none", "\\n"};
  const std::string word = lower_case(text.substr(0, 6));
  if (word == "true" || word == "false") {
    return CellKind::Bool;
  }
  if (std::find(kMissingWords.begin(), kMissingWords.end(), word) != kMissingWords.end()) {
    return CellKind::Missing;
  }
  const bool stands_for_number = begins_like_number(text) || is_spreadsheet_error(text);
  return stands_for_number ? CellKind::NearNumber : CellKind::Text;
}

}  // namespace

CellKind kind_of_cell(std::string_view text) {
  if (text.empty()) {
    return CellKind::Empty;
  }
  const std::string_view number = without_plus(text);
  if (is_decimal(number)) {
    return is_written_as_integer(number) ? CellKind::Integer : CellKind::Float;
  }
  if (non_finite_in_cell(number)) {
    return CellKind::Float;
  }
  if (number.find(',') != std::string_view::npos && is_decimal_digit(number.back()) &&
      !number.starts_with(',') && is_decimal(with_decimal_point(number))) {
    return CellKind::CommaFloat;
  }
  return complex_parts(text) ? CellKind::Complex : kind_of_word(text);
}

std::optional<Scalar> integer_in_cell(std::string_view text, CellKind kind) {
  if (kind == CellKind::Bool) {
    return std::int64_t{text.front() == 't' || text.front() == 'T' ? 1 : 0};
  }
  return exact_integer(without_plus(text));
}

std::optional<Complex> value_in_cell(std::string_view text, CellKind kind) {
  std::optional<double> real = kCellNan;
  std::optional<double> imag = 0;
  if (kind == CellKind::Bool) {
    real = text.front() == 't' || text.front() == 'T' ? 1 : 0;
  } else if (kind == CellKind::CommaFloat) {
    real = real_in_cell(with_decimal_point(text));
  } else if (kind == CellKind::Complex) {
    const ComplexParts parts = *complex_parts(text);
    real = real_in_cell(parts.real);
    imag = real_in_cell(parts.imag);
  } else if (is_number(kind)) {
    real = real_in_cell(text);
  }
  return real && imag ? std::optional(Complex{*real, *imag}) : std::nullopt;
}

bool could_be_thousands(std::string_view text) {
  text = without_plus(text);
  text.remove_prefix(text.starts_with('-') ? 1 : 0);
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         is_written_as_integer(text.substr(mark + 1));
}

bool has_digit_groups(std::string_view text) {
  // The last five bytes make up the no-break spaces, wide and narrow.
  constexpr std::string_view kGroupCharacters = "0123456789.,'_ \xc2\xa0\xe2\x80\xaf";
  return text.find_first_not_of(kGroupCharacters, 1) == std::string_view::npos;
}

bool is_spreadsheet_error(std::string_view text) {
  const bool is_shouted = text.size() > 2 && text.starts_with('#') &&
                          (text.ends_with('!') || text.ends_with('?')) &&
                          std::none_of(text.begin(), text.end(),
                                       [](char letter) { return letter >= 'a' && letter <= 'z'; });
  return is_shouted || text == "#N/D" || text == "#NV";
}

}  // namespace tenspect
