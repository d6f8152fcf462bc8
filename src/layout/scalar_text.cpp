#include "layout/scalar_text.hpp"

#include <charconv>
#include <cmath>
#include <optional>

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

double decimal_value(const std::string& text) { return whole_text_as<double>(text).value_or(0); }

double shortest_small_float(DType dtype, double value) {
  const std::optional<std::uint16_t> code = encode_small_float(dtype, value);
  for (int decimals = 0; decimals < 9; ++decimals) {
    const double nearest = decimal_value(fmt::format("{:.{}e}", value, decimals));
    if (encode_small_float(dtype, nearest) == code) {
      return nearest;
    }
  }
  return value;
}

std::string float_text(DType dtype, double value) {
  if (std::isnan(value)) {
    return "nan";
  }
  std::string text = fmt::format("{}", shortest_decimal(dtype, value));
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

}  // namespace

double shortest_decimal(DType dtype, double value) {
  dtype = part_dtype(dtype);
  if (!std::isfinite(value) || value_type_of(dtype) != ValueType::Float32) {
    return value;
  }
  if (is_small_float(dtype)) {
    return shortest_small_float(dtype, value);
  }
  return decimal_value(fmt::format("{}", static_cast<float>(value)));
}

std::string scalar_text(DType dtype, const Scalar& value) {
  if (const auto* flag = std::get_if<bool>(&value)) {
    return *flag ? "True" : "False";
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return std::to_string(*integer);
  }
  if (const auto* integer = std::get_if<std::uint64_t>(&value)) {
    return std::to_string(*integer);
  }
  if (const auto* number = std::get_if<Complex>(&value)) {
    const std::string imag = float_text(dtype, number->imag);
    return float_text(dtype, number->real) + (imag.starts_with('-') ? "" : "+") + imag + "j";
  }
  return float_text(dtype, std::get<double>(value));
}

double to_double(const Scalar& value) {
  return std::visit(
      [](const auto& number) {
        if constexpr (std::is_same_v<decltype(number), const Complex&>) {
          return std::hypot(number.real, number.imag);
        } else {
          return static_cast<double>(number);
        }
      },
      value);
}

Wide exact_value(const Scalar& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return static_cast<Wide>(*integer);
  }
  if (const auto* integer = std::get_if<std::uint64_t>(&value)) {
    return static_cast<Wide>(*integer);
  }
  return to_double(value);
}

Scalar parse_scalar(std::string_view text) {
  std::string word = lower_case(trimmed(text));
  if (word == "true" || word == "false") {
    return word == "true";
  }
  if (word.starts_with('+') && !word.starts_with("+-")) {
    word.erase(0, 1);
  }
  if (const auto integer = whole_text_as<std::int64_t>(word)) {
    return *integer;
  }
  if (const auto integer = whole_text_as<std::uint64_t>(word)) {
    return *integer;
  }
  if (const auto number = whole_text_as<double>(word)) {
    return *number;
  }
  double ignored = 0;
  if (std::from_chars(word.data(), word.data() + word.size(), ignored).ec ==
      std::errc::result_out_of_range) {
    fail("'{}' is out of the range of float64", excerpt(text));
  }
  fail("'{}' is not a number{}", excerpt(text),
       word.find(',') == std::string::npos ? "" : " (write a decimal point, and no commas)");
}

}  // namespace tenspect
