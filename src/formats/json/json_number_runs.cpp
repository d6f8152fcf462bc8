#include "formats/json/json_number_runs.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/byte_order.hpp"
#include "core/dtype_table.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/decimal.hpp"

namespace tenspect {
namespace {

// Each `parse_*` returns the end of the value, or null to leave it to `store_token`.

/// Appends up to `max_digits` digits to `value`.
inline const char* parse_json_digits(const char* cursor, int max_digits, std::uint64_t& value) {
  for (int count = 0; count < max_digits && is_decimal_digit(*cursor); ++count, ++cursor) {
    value = value * 10 + static_cast<std::uint64_t>(*cursor - '0');
  }
  return cursor;
}

/// The digits before the point: at least one, no leading zero, and at most `max_digits`.
inline const char* parse_json_whole_part(const char* start, int max_digits, std::uint64_t& value) {
  const char* end = parse_json_digits(start, max_digits, value);
  const bool is_plain =
      end != start && !is_decimal_digit(*end) && (end == start + 1 || *start != '0');
  return is_plain ? end : nullptr;
}

inline const char* parse_json_double(const char* start, const char* text_end, double& value) {
  // With at most 15 digits both sides of the division are exact, so it rounds correctly.
  constexpr int kShortFraction = 7;
  constexpr int kExactDigits = 15;
  static constexpr std::array<double, kShortFraction + 1> kPowersOfTen{1,   1e1, 1e2, 1e3,
                                                                       1e4, 1e5, 1e6, 1e7};
  const auto sign = static_cast<std::uint64_t>(*start == '-');
  std::uint64_t digits = 0;
  const char* point = parse_json_whole_part(start + sign, kExactDigits, digits);
  if (point == nullptr) {
    return nullptr;
  }
  const char* end = point;
  std::ptrdiff_t places = 0;
  if (*point == '.') {
    end = parse_json_digits(point + 1, kShortFraction, digits);
    places = end - point - 1;
    if (places == 0) {
      return nullptr;
    }
  }
  if (is_decimal_digit(*end) || (*end | 0x20) == 'e' || end - start > kExactDigits) {
    const std::from_chars_result result = std::from_chars(start, text_end, value);
    return result.ec == std::errc{} ? result.ptr : nullptr;
  }
  const double magnitude =
      static_cast<double>(static_cast<std::int64_t>(digits)) / kPowersOfTen[places];
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | sign << 63);
  return end;
}

inline const char* parse_json_float(const char* start, const char* text_end, float& value) {
  double wide = 0;
  const char* end = parse_json_double(start, text_end, wide);
  // Rounding twice is rounding once, except at a tie between two float32 values.
  constexpr std::uint64_t kHalfStep = std::uint64_t{1} << 28;
  const bool is_tie = (std::bit_cast<std::uint64_t>(wide) & (2 * kHalfStep - 1)) == kHalfStep;
  const bool is_normal = std::abs(wide) >= std::numeric_limits<float>::min() &&
                         std::abs(wide) <= std::numeric_limits<float>::max();
  if (is_tie || (!is_normal && wide != 0)) {
    return nullptr;
  }
  value = static_cast<float>(wide);
  return end;
}

template <class Integer>
const char* parse_json_integer(const char* start, Integer& value) {
  constexpr int kDigitsThatFit = 18;
  const bool is_negative = *start == '-';
  std::uint64_t digits = 0;
  const char* end = parse_json_whole_part(start + (is_negative ? 1 : 0), kDigitsThatFit, digits);
  const auto wide = static_cast<std::int64_t>(is_negative ? 0 - digits : digits);
  if (end == nullptr || *end == '.' || (*end | 0x20) == 'e' || !std::in_range<Integer>(wide)) {
    return nullptr;
  }
  value = static_cast<Integer>(wide);
  return end;
}

/// `Element` is `void` for the dtypes that have no fast path.
template <class Element>
class NumberRun {
 public:
  NumberRun(const RunFormat& format, const char* text_end, std::byte* elements)
      : format_(format),
        text_end_(text_end),
        elements_(elements),
        width_bytes_(unpacked_width(format.dtype)) {}

  RunResult parse(ListCursor start, std::int64_t end_position) {
    const std::span<const std::int64_t> sizes = format_.list_sizes;
    const std::int64_t row_size = sizes.empty() ? 1 : sizes.front();
    const std::int64_t total = sizes.empty() ? 1 : sizes.back();
    const char* cursor = start.position;
    std::int64_t position = start.commas;
    std::int64_t row_end = position - position % row_size + row_size;
    std::size_t brackets = position % row_size == 0 ? lists_meeting_at(position) : 0;
    while (position < end_position) {
      const std::int64_t stop = std::min(row_end, end_position);
      cursor = skip_marks(cursor, '[', brackets);
      cursor = cursor == nullptr ? nullptr : parse_row(cursor, position, stop);
      brackets = stop == row_end ? lists_meeting_at(stop) : 0;
      cursor = skip_marks(skip_marks(cursor, ']', brackets), ',', stop == total ? 0 : 1);
      if (cursor == nullptr) {
        result_.end = result_.end == RunEnd::Done ? RunEnd::Malformed : result_.end;
        break;
      }
      position = stop;
      row_end += row_size;
    }
    return result_;
  }

 private:
  /// How many lists end before the value at `position`, which starts a row.
  [[nodiscard]] std::size_t lists_meeting_at(std::int64_t position) const {
    const std::span<const std::int64_t> sizes = format_.list_sizes;
    std::size_t count = std::min<std::size_t>(1, sizes.size());
    while (count < sizes.size() && (position == 0 || position >= sizes[count]) &&
           position % sizes[count] == 0) {
      ++count;
    }
    return count;
  }

  /// Null if `cursor` is, or if the marks are not there.
  static const char* skip_marks(const char* cursor, char mark, std::size_t count) {
    for (; count > 0 && cursor != nullptr; --count) {
      cursor = skip_json_space(cursor);
      cursor = *cursor == mark ? cursor + 1 : nullptr;
    }
    return cursor;
  }

  /// Values and the commas between them. Returns the end of the last value, or null.
  const char* parse_row(const char* cursor, std::int64_t position, std::int64_t stop) {
    std::byte* const elements = elements_;
    const char* const text_end = text_end_;
    while (true) {
      cursor = skip_json_space(cursor);
      const char* end = parse_fast(cursor, text_end, elements, position);
      cursor = end != nullptr ? end : parse_carefully({cursor, position});
      if (cursor == nullptr || ++position == stop) {
        return cursor;
      }
      cursor = *cursor == ',' ? cursor + 1 : skip_marks(cursor, ',', 1);
      if (cursor == nullptr) {
        return nullptr;
      }
    }
  }

  static const char* parse_fast([[maybe_unused]] const char* start,
                                [[maybe_unused]] const char* text_end,
                                [[maybe_unused]] std::byte* elements,
                                [[maybe_unused]] std::int64_t position) {
    const char* end = nullptr;
    if constexpr (!std::is_void_v<Element>) {
      Element value{};
      if constexpr (std::is_same_v<Element, double>) {
        end = parse_json_double(start, text_end, value);
      } else if constexpr (std::is_same_v<Element, float>) {
        end = parse_json_float(start, text_end, value);
      } else {
        end = parse_json_integer(start, value);
      }
      store(elements + position * sizeof(Element), value);
    }
    return end;
  }

  [[gnu::noinline]] const char* parse_carefully(ListCursor at) {
    const std::string_view token = json_token_at(at.position);
    const JsonToken kind = kind_of_token(token);
    if (kind == JsonToken::Invalid ||
        (kind == JsonToken::BarePointFloat && format_.bare_point == BarePoint::Refused)) {
      return nullptr;
    }
    const bool is_inferred = format_.basis == DTypeBasis::Inferred;
    const bool calls_for_wider = is_inferred && format_.dtype != DType::Float64 &&
                                 kind != JsonToken::Bool &&
                                 (kind != JsonToken::Integer || format_.dtype == DType::Bool);
    std::byte* element = elements_ + at.commas * width_bytes_;
    if (calls_for_wider || !store_token(token, format_.dtype, element)) {
      result_.end = RunEnd::Misfit;
      result_.misfit = at;
      return nullptr;
    }
    if (is_inferred && format_.dtype == DType::Float64 && result_.rounded_integer == nullptr &&
        is_rounded_integer(token, load<double>(element))) {
      result_.rounded_integer = at.position;
    }
    return at.position + token.size();
  }

  const RunFormat& format_;
  const char* text_end_;
  std::byte* elements_;
  std::size_t width_bytes_;
  RunResult result_;
};

}  // namespace

RunResult parse_number_run(const RunFormat& format, ListCursor start, std::int64_t end_position,
                           const char* text_end, std::byte* elements) {
  switch (format.dtype) {
    case DType::Float64:
      return NumberRun<double>(format, text_end, elements).parse(start, end_position);
    case DType::Float32:
      return NumberRun<float>(format, text_end, elements).parse(start, end_position);
    case DType::Int64:
      return NumberRun<std::int64_t>(format, text_end, elements).parse(start, end_position);
    case DType::Int32:
      return NumberRun<std::int32_t>(format, text_end, elements).parse(start, end_position);
    case DType::UInt8:
      return NumberRun<std::uint8_t>(format, text_end, elements).parse(start, end_position);
    default:
      return NumberRun<void>(format, text_end, elements).parse(start, end_position);
  }
}

}  // namespace tenspect
