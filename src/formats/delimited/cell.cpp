#include "formats/delimited/cell.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "base/digits.hpp"
#include "base/text.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

constexpr double kCellNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view kTypesetMinus = "\u2212";

std::string_view without_plus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

bool is_real_in_cell(std::string_view text) {
  return is_decimal(without_plus(text)) || non_finite_value(without_plus(text));
}

std::optional<double> real_in_cell(std::string_view text) {
  text = without_plus(text);
  const std::optional<double> word = non_finite_value(text);
  return word ? word : nearest_double(text);
}

std::size_t end_of_digits(std::string_view text, std::size_t start) {
  return std::find_if_not(text.begin() + start, text.end(), is_decimal_digit) - text.begin();
}

/// A spreadsheet's number with a plain minus, a decimal point and no digit groups: "1,234.5",
/// "1.234,5", "1'234". A lone point or comma is taken for the decimal mark. Other text gives text.
std::string respelled(std::string_view text) {
  std::string number(without_plus(text));
  if (number.starts_with(kTypesetMinus)) {
    number.replace(0, kTypesetMinus.size(), "-");
  }
  const std::size_t first = number.starts_with('-') ? 1 : 0;
  std::size_t end = end_of_digits(number, first);
  const bool may_have_groups = end > first && end <= first + 3 && number[first] != '0';
  const bool is_decimal_mark = (number[end] == ',' || number[end] == '.') &&
                               number.find(number[end] == ',' ? '.' : ',') == std::string::npos;
  if (may_have_groups && !is_decimal_mark) {
    for (const std::string_view mark : {",", ".", "'", "\u00a0", "\u202f"}) {
      for (; number.compare(end, mark.size(), mark) == 0 &&
             end_of_digits(number, end + mark.size()) == end + mark.size() + 3;
           end += 3) {
        number.erase(end, mark.size());
      }
      if (end > first + 3) {
        break;
      }
    }
  }
  if (end > first && number[end] == ',') {
    number[end] = '.';
  }
  return number;
}

struct ComplexParts {
  std::string_view real;
  std::string_view imag;
};

/// "(1+2j)", "1-2j", "2j", old NumPy's "(1+-2j)", and R's and MATLAB's "1+2i".
std::optional<ComplexParts> complex_parts(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
  }
  if (!text.ends_with('j') && (!text.ends_with('i') || text.find_first_of("+-", 1) == text.npos)) {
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

/// A date or a time: "2024-01-05", "1/5/24", "12:30", "05.01.2024", "5 Jan 2024".
bool is_date(std::string_view text) {
  const std::size_t mark = end_of_digits(text, 0);
  if (mark <= 4 && mark + 3 < text.size() && (text[mark] == ' ' || text[mark] == '-') &&
      std::string_view("jan.feb.mar.apr.may.jun.jul.aug.sep.oct.nov.dec")
                  .find(lower_case(text.substr(mark + 1, 3))) %
              4 ==
          0) {
    return true;
  }
  if (mark == 0 || mark + 1 >= text.size() || !is_decimal_digit(text[mark + 1])) {
    return false;
  }
  const std::size_t second = text.find(text[mark], mark + 1);
  return text[mark] == '-' || text[mark] == ':' ||
         ((text[mark] == '/' || text[mark] == '.') && second <= mark + 3);
}

/// A number with a sign, a unit or separators that are not read: "$5", "12%", "3 kg", "1,234.5".
/// Not a name that starts with a digit, such as "3f2a" or "001.png".
bool begins_like_number(std::string_view text) {
  text.remove_prefix(text.starts_with(kTypesetMinus) ? kTypesetMinus.size() : 0);
  if (text.starts_with("\xef\xbc")) {
    return text.size() > 2 && (text[2] & 0xf0) == 0x90;  // A full-width digit.
  }
  // "[1, 2]" is a list, but "[0]" names a column.
  if (text.starts_with('[') && text.find_first_of(", ") == std::string_view::npos) {
    return false;
  }
  // The last bytes make up a no-break space, a byte-order mark, and the pound and euro signs.
  const std::size_t start =
      text.find_first_not_of("+-.,([$'=<>~ \xc2\xa0\xef\xbb\xbf\xa3\xe2\x82\xac");
  if (start == std::string_view::npos || !is_decimal_digit(text[start]) || is_date(text)) {
    return false;
  }
  if (text.substr(start).starts_with("0x")) {
    return true;
  }
  const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
  return std::adjacent_find(text.begin() + start, text.end(), [&](char left, char right) {
           return left == '.' ? is_letter(right) : is_letter(left) && is_decimal_digit(right);
         }) == text.end();
}

/// A float or a NaN inside other text: "about 1.5", "loss=nan", "tensor(0.5)", "np.float32(2.0)".
bool wraps_number(std::string_view text) {
  constexpr std::string_view kOpeners = " =([";
  for (std::size_t at = text.find_first_of(kOpeners); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(" =([]),}", at + 1);
    const std::string_view word = text.substr(at + 1, end - at - 1);
    if ((is_decimal(word) && (text[at] == '=' || !is_written_as_integer(word))) ||
        non_finite_value(word)) {
      return true;
    }
    at = text.find_first_of(kOpeners, end);
  }
  return false;
}

/// "#DIV/0!", "#NUM!", "#WERT!", "#NAME?", LibreOffice's "Err:502", and "#N/A" in some languages.
bool is_spreadsheet_error(std::string_view text) {
  const bool is_shouted = text.size() > 2 && text.starts_with('#') &&
                          (text.ends_with('!') || text.ends_with('?')) &&
                          std::none_of(text.begin(), text.end(),
                                       [](char letter) { return letter >= 'a' && letter <= 'z'; });
  return is_shouted || text == "#N/D" || text == "#NV" || text == "#N/B" ||
         (text.starts_with("Err:") && to_integer(text.substr(4)));
}

CellKind kind_of_word(std::string_view text) {
  // pandas' own list, and the words of SQL dumps, Ruby, JavaScript and Julia.
  constexpr auto kMissingWords =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "#na", "#n/a n/a", "<na>", "null",
                                       "none", "\\n", "nil", "undefined", "missing"});
  const std::string word = lower_case(text.substr(0, 10));
  if (word == "true" || word == "false") {
    return CellKind::Bool;
  }
  if (std::find(kMissingWords.begin(), kMissingWords.end(), word) != kMissingWords.end() ||
      is_spreadsheet_error(text)) {
    return CellKind::Missing;
  }
  // A dash may be a zero or a gap. Fortran prints stars for a number too wide for its field.
  const bool is_placeholder = text == "-" || text == "--" || text == "?" || text == "." ||
                              text.find_first_not_of('*') == std::string_view::npos;
  return is_placeholder || begins_like_number(text) || wraps_number(text) ? CellKind::NearNumber
                                                                          : CellKind::Text;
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
  if (non_finite_value(number)) {
    return CellKind::Float;
  }
  if (!number.empty() && is_decimal_digit(number.back())) {
    if (const std::string plain = respelled(text); is_decimal(plain)) {
      const auto mark = std::find_if(number.rbegin(), number.rend(),
                                     [](char byte) { return byte == '.' || byte == ','; });
      if (is_written_as_integer(plain)) {
        return CellKind::Integer;
      }
      return mark != number.rend() && *mark == ',' ? CellKind::CommaFloat : CellKind::Float;
    }
  }
  return complex_parts(text) ? CellKind::Complex : kind_of_word(text);
}

std::optional<Scalar> integer_in_cell(std::string_view text, CellKind kind) {
  if (kind == CellKind::Bool) {
    return std::int64_t{text.front() == 't' || text.front() == 'T' ? 1 : 0};
  }
  return exact_integer(is_written_as_integer(text) ? text : respelled(text));
}

std::optional<Complex> value_in_cell(std::string_view text, CellKind kind) {
  std::optional<double> real = kCellNan;
  std::optional<double> imag = 0;
  if (kind == CellKind::Bool) {
    real = text.front() == 't' || text.front() == 'T' ? 1 : 0;
  } else if (kind == CellKind::Complex) {
    const ComplexParts parts = *complex_parts(text);
    real = real_in_cell(parts.real);
    imag = real_in_cell(parts.imag);
  } else if (is_number(kind)) {
    real = real_in_cell(kind == CellKind::Float && is_real_in_cell(text) ? text : respelled(text));
  }
  return real && imag ? std::optional(Complex{*real, *imag}) : std::nullopt;
}

bool could_be_thousands(std::string_view text) {
  text = without_plus(text);
  text.remove_prefix(std::min(text.find_first_not_of("-\u2212"), text.size()));
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text.front() != '0' &&
         is_written_as_integer(text.substr(mark + 1));
}

bool has_digit_groups(std::string_view text) {
  // The last five bytes make up the no-break spaces, wide and narrow.
  constexpr std::string_view kGroupCharacters = "0123456789.,'_ \xc2\xa0\xe2\x80\xaf";
  return text.find_first_not_of(kGroupCharacters, 1) == std::string_view::npos;
}

}  // namespace tenspect
