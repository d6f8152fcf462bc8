#include "formats/json/json_token.hpp"

#include <bit>
#include <limits>
#include <optional>

#include "base/digits.hpp"
#include "formats/text/decimal.hpp"
#include "kernels/encode.hpp"
#include "layout/small_float.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

std::optional<double> non_finite_token_value(std::string_view token) {
  if (token.size() > 2 && token.front() == '"') {
    token = token.substr(1, token.size() - 2);
  }
  return token == "null" ? std::numeric_limits<double>::quiet_NaN() : non_finite_value(token);
}

/// JSON has a digit before the point, and no leading zero: "1,050" must not pass for two numbers.
/// "1." is not JSON either, but OpenCV writes it and it has one meaning.
JsonToken kind_of_decimal_token(std::string_view token) {
  const std::string_view magnitude = token.substr(token.starts_with('-') ? 1 : 0);
  if (!is_decimal(token) || magnitude.front() == '.' ||
      (magnitude.size() > 1 && magnitude[0] == '0' && is_decimal_digit(magnitude[1]))) {
    return JsonToken::Invalid;
  }
  return is_written_as_integer(token) ? JsonToken::Integer : JsonToken::Float;
}

bool round_alike_in(DType dtype, double first, double second) {
  return dtype == DType::Float32
             ? static_cast<float>(first) == static_cast<float>(second)
             : encode_small_float(dtype, first) == encode_small_float(dtype, second);
}

std::optional<Scalar> token_value_for(std::string_view token, DType dtype) {
  if (token == "true" || token == "false") {
    return token == "true";
  }
  const bool is_float = kind_of(dtype) == DTypeKind::Float;
  if (const std::optional<double> value = non_finite_token_value(token)) {
    return is_float ? std::optional<Scalar>(*value) : std::nullopt;
  }
  if (!is_float) {
    const std::optional<Scalar> value = exact_integer(token);
    const bool is_bit = value == Scalar(std::int64_t{0}) || value == Scalar(std::int64_t{1});
    return dtype == DType::Bool && !is_bit ? std::nullopt : value;
  }
  const std::optional<double> nearest = nearest_double(token);
  if (!nearest) {
    return std::nullopt;
  }
  return dtype == DType::Float64 ? *nearest : safe_to_round_again(token, *nearest, dtype);
}

bool ends_json_token(char character) {
  return static_cast<unsigned char>(character) <= ' ' || character == ',' || character == ':' ||
         character == '"' || character == '/' || character == '[' || character == ']' ||
         character == '{' || character == '}';
}

}  // namespace

bool is_non_finite_word(std::string_view word) {
  return word == "NaN" || word == "Infinity" || word == "-Infinity";
}

std::string_view json_token_at(const char* position) {
  const bool is_quoted = *position == '"';
  const char* end = position + (is_quoted ? 1 : 0);
  while (!ends_json_token(*end)) {
    ++end;
  }
  if (!is_quoted) {
    return {position, end};
  }
  const bool is_number = *end == '"' && is_non_finite_word({position + 1, end});
  return {position, is_number ? end + 1 : position};
}

JsonToken kind_of_token(std::string_view token) {
  if (token == "true" || token == "false") {
    return JsonToken::Bool;
  }
  return non_finite_token_value(token) ? JsonToken::NonFinite : kind_of_decimal_token(token);
}

double safe_to_round_again(std::string_view decimal, double nearest, DType dtype) {
  constexpr std::uint64_t kZeroInEveryTie = (std::uint64_t{1} << 28) - 1;
  const auto bits = std::bit_cast<std::uint64_t>(nearest);
  if (nearest == 0 || (bits & kZeroInEveryTie) != 0 ||
      round_alike_in(dtype, std::bit_cast<double>(bits - 1), std::bit_cast<double>(bits + 1))) {
    return nearest;
  }
  return std::bit_cast<double>(bits + compare_magnitudes(decimal, nearest));
}

bool store_token(std::string_view token, DType dtype, std::byte* element) {
  const std::optional<Scalar> value = token_value_for(token, dtype);
  if (!value) {
    return false;
  }
  try {
    encode_scalar(dtype, *value, element);
  } catch (const Error&) {
    return false;  // The caller knows the text and its place, which make a better message.
  }
  return true;
}

}  // namespace tenspect
