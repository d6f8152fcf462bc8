// libtorch prints a tensor as matrices under headings such as "(1,2,.,.) =". One that is too wide
// for a line is cut into blocks under "Columns 1 to 8". A block may start with a factor, "0.01 *".

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/prints/print_forms.hpp"
#include "formats/pytorch/torch_dtype.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kFirstColumns = "Columns 1 to ";

/// "[ CUDAHalfType{2,3} ]", or up to version 1.4 "[ Variable[CPUFloatType]{2,3} ]". It gives a
/// tensor without values.
std::optional<PrintedTensor> take_libtorch_footer(PrintCursor& cursor) {
  PrintCursor ahead = cursor;
  if (!ahead.take("[ ")) {
    return std::nullopt;
  }
  ahead.take("Variable[");
  std::string_view type = ahead.take_name();
  ahead.take("]");
  if (!type.ends_with("Type") || !ahead.take("{")) {
    return std::nullopt;
  }
  PrintedTensor tensor;
  for (; const std::optional<std::int64_t> extent = ahead.take_index(); ahead.skip_any_of(", ")) {
    require_within(kRankLimit, std::ssize(tensor.shape) + 1);
    tensor.shape.push_back(*extent);
  }
  if (!ahead.take("}")) {
    return std::nullopt;
  }
  if (!ahead.take(" ]")) {  // A quantised tensor's scale follows.
    ahead.skip_line();
  }
  // The backend's name runs into the dtype's, so the longest end that names one is taken.
  type.remove_suffix(4);
  constexpr std::size_t kLongestDtypeName = 24;
  for (std::size_t at = type.size() - std::min(type.size(), kLongestDtypeName);
       at < type.size() && !tensor.dtype; ++at) {
    const DType dtype = torch_dtype_named(type.substr(at)).dtype;
    if (dtype != DType::Opaque && !type.starts_with("Quantized")) {
      tensor.dtype = dtype;
      tensor.device = lower_case(excerpt(type.substr(0, at)));
    }
  }
  if (tensor.dtype && kind_of(*tensor.dtype) == DTypeKind::Complex) {
    cursor.refuse("libtorch prints only the real parts of a complex tensor (print view_as_real)");
  }
  cursor = ahead;
  return tensor;
}

/// "(1,2,.,.) =" for the matrix at `index`.
std::string libtorch_heading(const Index& index) {
  std::string heading = "(";
  for (const std::int64_t position : index) {
    heading += fmt::format("{},", position + 1);
  }
  return heading + ".,.) =";
}

/// Where the last `count` words of `text` start, or a factor before them.
std::size_t start_of_last_values(std::string_view text, std::int64_t count) {
  // A label may run into the first value, as in "out:-0.5".
  constexpr std::string_view kBreaks = " \t\r\n:=";
  const auto word_before = [&](std::size_t end) {
    const std::size_t last = text.substr(0, end).find_last_not_of(kBreaks);
    return last == std::string_view::npos ? 0 : text.find_last_of(kBreaks, last) + 1;
  };
  std::size_t start = text.size();
  for (; count > 0 && start > 0; --count) {
    start = word_before(start);
  }
  return trimmed(text.substr(0, start)).ends_with(" *") ? word_before(word_before(start)) : start;
}

class LibtorchBodyParser {
 public:
  /// `cursor`'s text ends where the footer starts.
  LibtorchBodyParser(PrintCursor cursor, PrintedTensor& tensor)
      : cursor_(cursor), tensor_(tensor), shape_(tensor.shape) {}

  void parse() && {
    const std::size_t rank = shape_.size();
    const Shape leading(shape_.begin(),
                        shape_.end() - std::min<std::ptrdiff_t>(std::ssize(shape_), 2));
    for (std::int64_t matrix = 0; matrix < element_count_of(leading); ++matrix) {
      if (rank > 2) {
        expect(libtorch_heading(unravel(matrix, leading)));
      }
      parse_matrix(rank < 2 ? 1 : shape_[rank - 2], rank == 0 ? 1 : shape_.back());
    }
    cursor_.skip_space();
    if (!cursor_.rest().empty()) {
      refuse("its end");
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    if (PrintCursor(cursor_).take_ellipsis()) {
      cursor_.refuse_ellipsis();
    }
    cursor_.refuse(
        fmt::format("libtorch's print of shape {} should have {} here (is a part missing?)",
                    list_text(shape_), wanted));
  }

  void expect(const std::string& heading) {
    cursor_.skip_space();
    if (!cursor_.take(heading)) {
      refuse(fmt::format("\"{}\"", heading));
    }
  }

  void parse_matrix(std::int64_t rows, std::int64_t columns) {
    cursor_.skip_space();
    if (!cursor_.rest().starts_with(kFirstColumns)) {
      parse_block(rows * columns);
      return;
    }
    const std::size_t first = tensor_.values.size();
    std::vector<std::int64_t> ends;
    for (std::int64_t done = 0; done < columns; done = ends.back()) {
      expect(fmt::format("Columns {} to ", done + 1));
      ends.push_back(block_end(done, columns));
      expect(std::to_string(ends.back()));
      parse_block(rows * (ends.back() - done));
    }
    interleave(tensor_.values, first, rows, ends);
    interleave(tensor_.steps, first, rows, ends);
  }

  /// No blank follows the number, so "Columns 1 to 100.01 *" is settled by the next heading.
  [[nodiscard]] std::int64_t block_end(std::int64_t done, std::int64_t columns) const {
    constexpr std::string_view kWord = "Columns ";
    PrintCursor next = cursor_;
    next.advance(std::min(next.rest().find(kWord), next.rest().size()));
    const std::int64_t end = next.take(kWord) ? next.take_index().value_or(0) - 1 : columns;
    return end > done && end < columns ? end : columns;
  }

  void parse_block(std::int64_t count) {
    DigitTally digits;
    cursor_.skip_space();
    PrintCursor ahead = cursor_;
    const std::optional<Scalar> factor = ahead.take_number(digits);
    const bool has_factor = factor && to_double(*factor) > 0 && ahead.take(" *");
    const double scale = has_factor ? to_double(*factor) : 1;
    cursor_ = has_factor ? ahead : cursor_;
    digits = {};
    for (; count > 0; --count) {
      cursor_.skip_space();
      const std::optional<Scalar> number = cursor_.take_number(digits);
      if (!number) {
        refuse("a number");
      }
      tensor_.values.push_back(has_factor ? Scalar(to_double(*number) * scale) : *number);
    }
    // A scalar is printed as by "%g".
    tensor_.add_steps(digits, shape_.empty() ? Padding::Unknown : Padding::Always, scale);
  }

  /// Puts the items from `first` on, which come block by block, in the order of their rows.
  template <class Item>
  static void interleave(std::vector<Item>& items, std::size_t first, std::int64_t rows,
                         const std::vector<std::int64_t>& ends) {
    const std::vector<Item> blocks(items.begin() + static_cast<std::ptrdiff_t>(first), items.end());
    auto next = blocks.begin();
    std::int64_t done = 0;
    for (const std::int64_t end : ends) {
      for (std::int64_t row = 0; row < rows; ++row, next += end - done) {
        std::copy_n(next, end - done, &items[first + row * ends.back() + done]);
      }
      done = end;
    }
  }

  PrintCursor cursor_;
  PrintedTensor& tensor_;
  const Shape& shape_;
};

}  // namespace

bool has_libtorch_footer(std::string_view text) {
  for (std::size_t at = text.find("[ "); at != std::string_view::npos;
       at = text.find("[ ", at + 1)) {
    PrintCursor cursor(text, at + 2);
    cursor.take("Variable[");
    if (cursor.take_name().ends_with("Type") && (cursor.take("{") || cursor.take("]{"))) {
      return true;
    }
  }
  return false;
}

std::optional<LibtorchPrint> parse_libtorch_print(PrintCursor& cursor, std::size_t earliest) {
  const std::string_view text = cursor.text().substr(0, cursor.position());
  std::optional<PrintedTensor> tensor = take_libtorch_footer(cursor);
  if (!tensor) {
    return std::nullopt;
  }
  const std::int64_t count = element_count_of(tensor->shape);
  require_within(kPrintedValueLimit, count);
  if (count == 0) {
    return LibtorchPrint{*std::move(tensor), text.size()};
  }
  const std::string_view body = text.substr(earliest);
  const std::size_t rank = tensor->shape.size();
  std::size_t start =
      body.rfind(rank > 2 ? libtorch_heading(Index(rank - 2, 0)) : std::string(kFirstColumns));
  if (rank < 2 || start == std::string_view::npos) {
    start = start_of_last_values(body, count);
  }
  LibtorchBodyParser(PrintCursor(text, earliest + start), *tensor).parse();
  // Large integers are printed to five digits.
  if (tensor->dtype && is_integer(*tensor->dtype) && std::ranges::max(tensor->steps) > 2) {
    tensor->dtype.reset();
  }
  return LibtorchPrint{*std::move(tensor), earliest + start};
}

}  // namespace tenspect
