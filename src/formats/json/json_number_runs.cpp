#include "formats/json/json_number_runs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "base/byte_order.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/json_value_readers.hpp"
#include "formats/text/decimal.hpp"
#include "formats/text/plain_number.hpp"
#include "layout/dtype_table.hpp"
#include "layout/small_float.hpp"

namespace tenspect {
namespace {

inline const char* read_json_float32(const char* start, const char* text_end, DType /*dtype*/,
                                     std::byte* element) {
  const PlainNumber number = read_plain_number(start, text_end);
  if (number.end == nullptr) {
    return read_json_nan<float>(start, text_end, element);
  }
  // Rounding twice is rounding once, except at a tie between two float32 values.
  constexpr std::uint64_t kHalfStep = std::uint64_t{1} << 28;
  const bool is_tie =
      (std::bit_cast<std::uint64_t>(number.value) & (2 * kHalfStep - 1)) == kHalfStep;
  const bool is_normal = std::abs(number.value) >= std::numeric_limits<float>::min() &&
                         std::abs(number.value) <= std::numeric_limits<float>::max();
  if (is_tie || (!is_normal && number.value != 0)) {
    return nullptr;
  }
  store(element, static_cast<float>(number.value));
  return number.end;
}

/// `Code` is the unsigned integer of an unpacked element's width.
template <class Code>
const char* read_json_small_float(const char* start, const char* text_end, DType dtype,
                                  std::byte* element) {
  const PlainNumber number = read_plain_number(start, text_end);
  if (number.end == nullptr) {
    return nullptr;
  }
  const std::optional<std::uint16_t> code =
      encode_small_float(dtype, safe_to_round_again({start, number.end}, number.value, dtype));
  store(element, static_cast<Code>(code.value_or(0)));
  return code ? number.end : nullptr;
}

/// For the dtypes that have no fast path.
const char* read_no_json_value(const char* /*start*/, const char* /*text_end*/, DType /*dtype*/,
                               std::byte* /*element*/) {
  return nullptr;
}

template <JsonValueReader kReadValue>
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
    // Copies, because a store through `element` could change any member.
    const char* const text_end = text_end_;
    const std::size_t width_bytes = width_bytes_;
    const DType dtype = format_.dtype;
    for (std::byte* element = elements_ + position * width_bytes;; element += width_bytes) {
      cursor = skip_json_space(cursor);
      const char* end = kReadValue(cursor, text_end, dtype, element);
      cursor = end != nullptr ? end : parse_carefully({cursor, position});
      if (cursor == nullptr || ++position == stop) {
        return cursor;
      }
      cursor = *cursor == ',' ? cursor + (cursor[1] == ' ' ? 2 : 1) : skip_marks(cursor, ',', 1);
      if (cursor == nullptr) {
        return nullptr;
      }
    }
  }

  [[gnu::noinline]] const char* parse_carefully(ListCursor at) {
    const std::string_view token = json_token_at(at.position);
    const JsonToken kind = kind_of_token(token);
    if (kind == JsonToken::Invalid) {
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

template <JsonValueReader kReadValue>
RunResult parse_run_with(const RunFormat& format, ListCursor start, std::int64_t end_position,
                         const char* text_end, std::byte* elements) {
  return NumberRun<kReadValue>(format, text_end, elements).parse(start, end_position);
}

decltype(&parse_number_run) run_parser_for(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Bool:     return parse_run_with<read_json_bool>;
    case DType::Int8:     return parse_run_with<read_json_integer<std::int8_t>>;
    case DType::Int16:    return parse_run_with<read_json_integer<std::int16_t>>;
    case DType::Int32:    return parse_run_with<read_json_integer<std::int32_t>>;
    case DType::Int64:    return parse_run_with<read_json_integer<std::int64_t>>;
    case DType::UInt8:    return parse_run_with<read_json_integer<std::uint8_t>>;
    case DType::UInt16:   return parse_run_with<read_json_integer<std::uint16_t>>;
    case DType::UInt32:   return parse_run_with<read_json_integer<std::uint32_t>>;
    case DType::UInt64:   return parse_run_with<read_json_integer<std::uint64_t>>;
    case DType::Float16:
    case DType::BFloat16: return parse_run_with<read_json_small_float<std::uint16_t>>;
    case DType::Float32:  return parse_run_with<read_json_float32>;
    case DType::Float64:  return parse_run_with<read_json_float64>;
    default:              break;
  }
  // clang-format on
  if (is_small_float(dtype)) {
    return parse_run_with<read_json_small_float<std::uint8_t>>;
  }
  return parse_run_with<read_no_json_value>;
}

}  // namespace

RunResult parse_number_run(const RunFormat& format, ListCursor start, std::int64_t end_position,
                           const char* text_end, std::byte* elements) {
  return run_parser_for(format.dtype)(format, start, end_position, text_end, elements);
}

}  // namespace tenspect
