#include "formats/json/json_numbers.hpp"

#include <algorithm>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/json/json_nesting.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/decimal.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// What the first row at each depth promises, and where threads can start.
struct ListOutline {
  /// As in `RunFormat`.
  std::vector<std::int64_t> list_sizes;
  /// The starts of runs, but for the first.
  std::vector<ListCursor> cuts;
  const char* first_value = nullptr;

  [[nodiscard]] std::int64_t value_count() const {
    return list_sizes.empty() ? 1 : list_sizes.back();
  }
};

ListOutline outline_of(const JsonText& text, std::string_view numbers) {
  ListOutline outline;
  ListCursor cursor{numbers.data()};
  std::int64_t rank = 0;
  for (; *cursor.position == '['; cursor.position = skip_json_space(cursor.position + 1)) {
    require_within(kRankLimit, ++rank);
  }
  outline.first_value = cursor.position;
  for (; rank > 0; --rank) {
    text.leave_list(cursor, &outline.cuts);
    outline.list_sizes.push_back(cursor.commas + 1);
  }
  // Longer runs in a long list keep threads from faulting on the same huge page.
  constexpr std::size_t kEnoughRuns = 64;
  const std::size_t step = 1 + outline.cuts.size() / kEnoughRuns;
  for (std::size_t kept = 0; kept < outline.cuts.size() / step; ++kept) {
    outline.cuts[kept] = outline.cuts[(kept + 1) * step - 1];
  }
  outline.cuts.resize(outline.cuts.size() / step);
  return outline;
}

/// Empty if the sizes do not divide, which shows a ragged list.
std::optional<Shape> shape_of_outline(const ListOutline& outline) {
  Shape shape(outline.list_sizes.size());
  std::int64_t inner_size = 1;
  auto extent = shape.rbegin();
  for (const std::int64_t size : outline.list_sizes) {
    if (size % inner_size != 0) {
      return std::nullopt;
    }
    *extent++ = size / inner_size;
    inner_size = size;
  }
  return shape;
}

/// The result of the first run that stops early, whatever the thread count.
RunResult parse_all_runs(const JsonText& text, std::string_view numbers, const ListOutline& outline,
                         const RunFormat& format, std::byte* elements) {
  const std::vector<ListCursor>& cuts = outline.cuts;
  const auto parse_run = [&](std::int64_t run) {
    return parse_number_run(format, run == 0 ? ListCursor{numbers.data()} : cuts[run - 1],
                            run == std::ssize(cuts) ? outline.value_count() : cuts[run].commas,
                            text.end(), elements);
  };
  RunResult first;
  map_then_fold(std::ssize(cuts) + 1, parse_run, [&](const RunResult& result) {
    const char* earlier = first.rounded_integer;
    first = first.end == RunEnd::Done ? result : first;
    first.rounded_integer = earlier != nullptr ? earlier : first.rounded_integer;
  });
  return first;
}

/// The dtype to try next, when `token` does not suit `tried`.
DType dtype_widened_for(std::string_view token, DType tried) {
  const JsonToken kind = kind_of_token(token);
  if (kind == JsonToken::Bool) {
    return tried;
  }
  if (kind == JsonToken::Integer && tried == DType::Bool) {
    return DType::Int64;
  }
  const bool may_be_unsigned = kind == JsonToken::Integer && tried == DType::Int64;
  return may_be_unsigned && exact_integer(token) ? DType::UInt64 : DType::Float64;
}

/// Whether well-formed numbers hold any value that is neither an integer nor a bool.
bool holds_float_token(std::string_view numbers) {
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    const std::string_view token = json_token_at(&numbers[at]);
    const JsonToken kind = kind_of_token(token);
    if (!token.empty() && kind != JsonToken::Integer && kind != JsonToken::Bool) {
      return true;
    }
    at += token.size();
  }
  return false;
}

[[noreturn]] void fail_misfit(const NumberArray& array, ListCursor misfit) {
  const std::string place =
      array.shape.empty() ? "" : " at " + list_text(unravel(misfit.commas, array.shape));
  const std::string value = excerpt(json_token_at(misfit.position));
  if (array.basis == DTypeBasis::Inferred && array.dtype != DType::Float64) {
    fail(
        "the integers fit neither int64 nor uint64, because of {}{} (state \"dtype\": "
        "\"float64\" to round them)",
        value, place);
  }
  fail("{} cannot hold the value {}{}{}", name_of(array.dtype), value, place,
       array.dtype == DType::Float64 ? "" : " (state a dtype that can, or none)");
}

[[noreturn]] void fail_malformed(const JsonText& text, std::string_view numbers,
                                 BarePoint bare_point) {
  static_cast<void>(checked_nesting(text, numbers, bare_point));
  text.fail_expecting(numbers.data(), "a regular list of numbers");
}

}  // namespace

NumberArray parse_numbers(const JsonText& text, std::string_view numbers,
                          std::optional<DType> dtype, ValueArena& arena, BarePoint bare_point) {
  NumberArray array;
  array.basis = dtype ? DTypeBasis::Stated : DTypeBasis::Inferred;
  const ListOutline outline = outline_of(text, numbers);
  if (*outline.first_value == ']') {
    array.dtype = dtype.value_or(DType::Float64);
    array.shape = checked_nesting(text, numbers, bare_point);
    array.values = arena.allocate(0);
    return array;
  }
  std::optional<Shape> shape = shape_of_outline(outline);
  if (!shape) {
    fail_malformed(text, numbers, bare_point);
  }
  array.shape = std::move(*shape);
  array.dtype = dtype ? *dtype : dtype_widened_for(json_token_at(outline.first_value), DType::Bool);

  // The first value nearly always shows the dtype, so starting again is cheaper than looking ahead.
  while (true) {
    const std::int64_t size_bytes = checked_multiply(
        outline.value_count(), static_cast<std::int64_t>(unpacked_width(array.dtype)));
    if (array.values.bytes.size_bytes != size_bytes) {
      array.values = arena.allocate(size_bytes);
    }
    const RunFormat format{outline.list_sizes, array.dtype, array.basis, bare_point};
    const RunResult result = parse_all_runs(text, numbers, outline, format, array.values.data);
    if (result.end == RunEnd::Done) {
      array.rounded_integer =
          result.rounded_integer == nullptr ? "" : json_token_at(result.rounded_integer);
      return array;
    }
    if (result.end == RunEnd::Malformed) {
      fail_malformed(text, numbers, bare_point);
    }
    const std::string_view token = json_token_at(result.misfit.position);
    const DType wider = dtype ? *dtype : dtype_widened_for(token, array.dtype);
    if (wider == array.dtype ||
        (wider == DType::Float64 && kind_of_token(token) == JsonToken::Integer &&
         !holds_float_token(numbers))) {
      fail_misfit(array, result.misfit);
    }
    array.dtype = wider;
  }
}

}  // namespace tenspect
