#include "formats/json/json_numbers.hpp"

#include <algorithm>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/json/json_number_runs.hpp"
#include "formats/json/json_token.hpp"
#include "formats/text/decimal.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// The sizes of the first row at each depth, which the other rows must match, and where to split
/// the text among threads.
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

/// "[2][0]".
std::string index_path_text(const Index& path) {
  std::string text;
  for (const std::int64_t step : path) {
    text += fmt::format("[{}]", step);
  }
  return text;
}

/// Visits every row on one thread, and holds it to the first one at its depth. Throws an `Error`
/// that gives the line and column of the first bad syntax, or the index path of the first odd row.
class NestingCheck {
 public:
  NestingCheck(const JsonText& text, std::string_view numbers)
      : text_(text), cursor_(numbers.data()) {
    for (const char* at = cursor_; *at == '['; at = skip_json_space(at + 1)) {
      shape_.push_back(kNotSeen);
      require_within(kRankLimit, std::ssize(shape_));
    }
  }

  Shape run() && {
    check_entry();
    return std::move(shape_);
  }

 private:
  static constexpr std::int64_t kNotSeen = -1;

  void check_entry() {
    cursor_ = skip_json_space(cursor_);
    const bool wants_list = path_.size() < shape_.size();
    if (*cursor_ == '[') {
      if (!wants_list) {
        fail_ragged("is a list", "is a number");
      }
      check_list();
      return;
    }
    const std::string_view token = json_token_at(cursor_);
    if (kind_of_token(token) == JsonToken::Invalid) {
      text_.fail_expecting(cursor_, "a number");
    }
    if (wants_list) {
      fail_ragged("is " + excerpt(token), "is a list");
    }
    cursor_ += token.size();
  }

  void check_list() {
    std::int64_t& extent = shape_[path_.size()];
    cursor_ = skip_json_space(cursor_ + 1);
    std::int64_t length = 0;
    for (; *cursor_ != ']'; cursor_ = skip_json_space(cursor_)) {
      if (length > 0 && *cursor_++ != ',') {
        text_.fail_expecting(cursor_ - 1, "',' or ']'");
      }
      if (extent == 0) {
        fail_ragged("is not empty", "is");
      }
      path_.push_back(length++);
      check_entry();
      path_.pop_back();
    }
    ++cursor_;
    if (extent != kNotSeen && length != extent) {
      fail_ragged(fmt::format("has length {}", length), fmt::format("has length {}", extent));
    }
    extent = length;
  }

  [[noreturn]] void fail_ragged(std::string_view odd, std::string_view first) const {
    Hint hint{"to pad rows, write each as a line of JSON Lines and use stack {}", {{"pad", "0"}}};
    if (shape_.size() >= 2 && path_ == Index{0, 1}) {
      hint = {"if these are [input, target] pairs, use stack {}", {{"pairs", ""}}};
    }
    throw RaggedList(ErrorKind::BadInput,
                     fmt::format("ragged list: {} {}, but {} {}", index_path_text(path_), odd,
                                 index_path_text(Index(path_.size(), 0)), first),
                     std::move(hint));
  }

  const JsonText& text_;
  const char* cursor_;
  Shape shape_;
  Index path_;
};

[[noreturn]] void fail_malformed(const JsonText& text, std::string_view numbers) {
  NestingCheck(text, numbers).run();
  text.fail_expecting(numbers.data(), "a regular list of numbers");
}

}  // namespace

NumberArray parse_numbers(const JsonText& text, std::string_view numbers,
                          std::optional<DType> dtype, ValueArena& arena) {
  NumberArray array;
  array.basis = dtype ? DTypeBasis::Stated : DTypeBasis::Inferred;
  const ListOutline outline = outline_of(text, numbers);
  if (*outline.first_value == ']') {
    array.dtype = dtype.value_or(DType::Float64);
    array.shape = NestingCheck(text, numbers).run();
    array.values = arena.allocate(0);
    return array;
  }
  std::optional<Shape> shape = shape_of_outline(outline);
  if (!shape) {
    fail_malformed(text, numbers);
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
    const RunFormat format{outline.list_sizes, array.dtype, array.basis};
    const RunResult result = parse_all_runs(text, numbers, outline, format, array.values.data);
    if (result.end == RunEnd::Done) {
      array.rounded_integer =
          result.rounded_integer == nullptr ? "" : json_token_at(result.rounded_integer);
      return array;
    }
    if (result.end == RunEnd::Malformed) {
      fail_malformed(text, numbers);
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
