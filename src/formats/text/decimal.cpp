#include "formats/text/decimal.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "base/digits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

/// The magnitude 0.DIGITS * 10^exponent. Zero has no digits; others have no zero at either end.
struct SignificantDigits {
  std::string digits;
  std::int64_t exponent = 0;
};

std::int64_t saturated_exponent(std::string_view text) {
  constexpr std::int64_t kBeyondAnyText = std::int64_t{1} << 56;
  std::int64_t magnitude = 0;
  for (const char character : text) {
    if (is_decimal_digit(character)) {
      magnitude = std::min(magnitude * 10 + (character - '0'), kBeyondAnyText);
    }
  }
  return text.starts_with('-') ? -magnitude : magnitude;
}

SignificantDigits significant_digits(std::string_view decimal) {
  const std::size_t mark = decimal.find_first_of("eE");
  SignificantDigits result;
  result.exponent =
      mark == std::string_view::npos ? 0 : saturated_exponent(decimal.substr(mark + 1));
  bool is_after_point = false;
  for (const char character : decimal.substr(0, mark)) {
    if (character == '.') {
      is_after_point = true;
    } else if (character == '0' && result.digits.empty()) {
      result.exponent -= is_after_point ? 1 : 0;
    } else if (character != '-') {
      result.digits.push_back(character);
      result.exponent += is_after_point ? 0 : 1;
    }
  }
  result.digits.erase(result.digits.find_last_not_of('0') + 1);
  return result;
}

/// Returns how many there were.
std::size_t drop_leading_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && is_decimal_digit(text[count])) {
    ++count;
  }
  text.remove_prefix(count);
  return count;
}

std::optional<Scalar> plain_integer(std::string_view text) {
  if (const auto value = whole_text_as<std::int64_t>(text)) {
    return *value;
  }
  return whole_text_as<std::uint64_t>(text);
}

}  // namespace

bool is_decimal(std::string_view text) {
  text.remove_prefix(text.starts_with('-') ? 1 : 0);
  std::size_t digits = drop_leading_digits(text);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    digits += drop_leading_digits(text);
  }
  if (digits > 0 && (text.starts_with('e') || text.starts_with('E'))) {
    text.remove_prefix(text.size() > 1 && (text[1] == '+' || text[1] == '-') ? 2 : 1);
    digits = drop_leading_digits(text);
  }
  return digits > 0 && text.empty();
}

bool is_written_as_integer(std::string_view decimal) {
  return std::all_of(decimal.begin(), decimal.end(), [](char character) {
    return is_decimal_digit(character) || character == '-';
  });
}

std::optional<double> non_finite_value(std::string_view text) {
  constexpr std::size_t kLongestBytes = 40;  // MSVC's "1.#QNAN" under "%.30f".
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  // MSVC before 2015 pads and rounds its words as if they were digits: "%.2f" gives "1.#J" for
  // both "1.#INF" and "1.#IND", and "1.#R" for "1.#QNAN".
  const bool is_old_msvc = text.starts_with("1.#") || text == "1.$";
  if (text.empty() || text.size() > kLongestBytes || (is_decimal_digit(text[0]) && !is_old_msvc)) {
    return std::nullopt;
  }
  const std::string word = lower_case(text.substr(text.starts_with('.') ? 1 : 0));
  if (word == "inf" || word == "infinity" || word == "\u221e" || word.starts_with("1.#inf")) {
    return is_negative ? -kInfinity : kInfinity;
  }
  const bool has_payload = word.starts_with("nan(") && word.find(')') + 1 == word.size();
  if (word == "nan" || has_payload || is_old_msvc || word == "nanq" || word == "nans" ||
      word == "qnan" || word == "snan") {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return std::nullopt;
}

std::optional<double> nearest_double(std::string_view decimal) {
  double value = 0;
  if (std::from_chars(decimal.data(), decimal.data() + decimal.size(), value).ec == std::errc{}) {
    return value;
  }
  if (significant_digits(decimal).exponent > 0) {
    return std::nullopt;
  }
  return decimal.starts_with('-') ? -0.0 : 0.0;
}

std::optional<Scalar> exact_integer(std::string_view decimal) {
  if (is_written_as_integer(decimal)) {
    return plain_integer(decimal);
  }
  constexpr std::int64_t kMostDigits = 20;
  SignificantDigits number = significant_digits(decimal);
  if (number.digits.empty()) {
    return std::int64_t{0};
  }
  if (number.exponent < std::ssize(number.digits) || number.exponent > kMostDigits) {
    return std::nullopt;
  }
  number.digits.resize(number.exponent, '0');
  return plain_integer((decimal.starts_with('-') ? "-" : "") + number.digits);
}

int compare_magnitudes(std::string_view decimal, double value) {
  constexpr int kExactDigits = 767;  // No float64 has more.
  std::array<char, kExactDigits + 16> buffer{};
  const char* end = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                                  std::chars_format::scientific, kExactDigits)
                        .ptr;
  const SignificantDigits left = significant_digits(decimal);
  const SignificantDigits right = significant_digits(std::string_view(buffer.data(), end));
  if (!left.digits.empty() && !right.digits.empty() && left.exponent != right.exponent) {
    return left.exponent < right.exponent ? -1 : 1;
  }
  return std::clamp(left.digits.compare(right.digits), -1, 1);
}

bool is_rounded_integer(std::string_view decimal, double nearest) {
  return std::abs(nearest) >= 0x1p53 && is_written_as_integer(decimal) &&
         compare_magnitudes(decimal, nearest) != 0;
}

}  // namespace tenspect
