#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/prints/print_forms.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

bool opens_list(char character) { return character == '[' || character == '{'; }
bool closes_list(char character) { return character == ']' || character == '}'; }

class PrintedListParser {
 public:
  PrintedListParser(PrintCursor& cursor, PrintedTensor& tensor, DigitTally& digits)
      : cursor_(cursor), tensor_(tensor), digits_(digits) {}

  void parse(std::size_t axis) {
    require_within(kRankLimit, static_cast<std::int64_t>(axis) + 1);
    const std::string_view closer = cursor_.peek() == '[' ? "]" : "}";
    cursor_.advance();
    tensor_.shape.resize(std::max(tensor_.shape.size(), axis + 1), kUnknownExtent);
    std::int64_t count = 0;
    for (cursor_.skip_space(); !cursor_.take(closer); cursor_.skip_space(), ++count) {
      parse_item(axis);
      cursor_.skip_space();
      cursor_.take(",");
    }
    if (count == 0) {
      require_rank(axis + 1);
    }
    std::int64_t& extent = tensor_.shape[axis];
    if (extent != kUnknownExtent && extent != count) {
      cursor_.refuse(fmt::format("a list has {}, and those before it have {}",
                                 count_text(count, "item"), extent));
    }
    extent = count;
  }

 private:
  static constexpr std::int64_t kUnknownExtent = -1;

  void parse_item(std::size_t axis) {
    if (opens_list(cursor_.peek())) {
      parse(axis + 1);
    } else if (cursor_.take_ellipsis()) {
      cursor_.refuse_ellipsis();
    } else if (const std::optional<Scalar> number = cursor_.take_number(digits_)) {
      require_rank(axis + 1);
      require_within(kPrintedValueLimit, std::ssize(tensor_.values) + 1);
      tensor_.values.push_back(*number);
      // "1-2" is not two numbers.
      if (cursor_.peek() == '-' || cursor_.peek() == '+') {
        refuse_word();
      }
    } else if (cursor_.rest().empty()) {
      cursor_.refuse("the print is cut off before its closing bracket");
    } else {
      refuse_word();
    }
  }

  [[noreturn]] void refuse_word() const {
    const std::string_view rest = cursor_.rest();
    cursor_.refuse(fmt::format("\"{}\" stands where a number should",
                               excerpt(rest.substr(0, rest.find_first_of(" ,]}\r\n", 1)))));
  }

  void require_rank(std::size_t rank) {
    if (rank_.value_or(rank) != rank) {
      cursor_.refuse("numbers and lists stand side by side");
    }
    rank_ = rank;
  }

  PrintCursor& cursor_;
  PrintedTensor& tensor_;
  DigitTally& digits_;
  std::optional<std::size_t> rank_;
};

/// Empty for a name that is no dtype's, or may be several, such as "object" or "float".
std::optional<DType> printed_dtype(std::string_view name) {
  try {
    const DType dtype = parse_dtype(name.substr(name.rfind('.') + 1));
    return dtype == DType::Opaque || is_packed(dtype) ? std::nullopt : std::optional(dtype);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Up to the comma or the bracket that ends it, without quotes. Empty if it holds a list, which is
/// another print.
std::optional<std::string_view> take_argument(PrintCursor& cursor) {
  const std::string_view rest = cursor.rest().substr(0, kKiB);
  std::size_t end = 0;
  for (int depth = 0; end < rest.size() && rest[end] != '\n'; ++end) {
    depth += rest[end] == '(' ? 1 : rest[end] == ')' ? -1 : 0;
    if (rest[end] == '[') {
      return std::nullopt;
    }
    if (depth < 0 || (depth == 0 && rest[end] == ',')) {
      break;
    }
  }
  cursor.advance(end);
  const std::string_view argument = trimmed(rest.substr(0, end));
  const bool is_quoted = argument.size() > 1 && (argument[0] == '\'' || argument[0] == '"');
  return is_quoted ? argument.substr(1, argument.size() - 2) : argument;
}

/// Those after the values. Returns whether one of them is a dtype.
bool parse_keywords(PrintCursor& cursor, PrintedTensor& tensor) {
  bool names_dtype = false;
  for (cursor.skip_space(); cursor.take(","); cursor.skip_space()) {
    cursor.skip_space();
    PrintCursor ahead = cursor;
    const std::string_view key = ahead.take_name();
    const std::optional<std::string_view> value =
        ahead.take("=") ? take_argument(ahead) : std::nullopt;
    if (!value) {
      break;
    }
    cursor = ahead;
    if (key == "dtype") {
      names_dtype = true;
      tensor.dtype = printed_dtype(*value);
    } else if (key == "device") {
      tensor.device = excerpt(*value);
    } else if (key == "size" || key == "shape") {
      Shape shape = parse_integers(*value);
      if (element_count_of(shape) != std::ssize(tensor.values)) {
        cursor.refuse(fmt::format("the print has {}, and gives the shape {}",
                                  count_text(std::ssize(tensor.values), "value"),
                                  list_text(shape)));
      }
      tensor.shape = std::move(shape);
    }
  }
  cursor.take(")");
  return names_dtype;
}

/// The dtype that PyTorch or NumPy leaves unsaid, with `real` and `complex` for its floats.
DType default_dtype(const std::vector<Scalar>& values, DType real, DType complex) {
  const auto holds = [&]<class Number>(Number /*kind*/) {
    return std::ranges::any_of(
        values, [](const Scalar& value) { return std::holds_alternative<Number>(value); });
  };
  if (holds(Complex{})) {
    return complex;
  }
  if (values.empty() || holds(double{}) || holds(std::uint64_t{})) {
    return real;
  }
  return holds(std::int64_t{}) ? DType::Int64 : DType::Bool;
}

}  // namespace

bool starts_printed_list(PrintCursor cursor) {
  std::int64_t depth = 0;
  for (; opens_list(cursor.peek()) && depth <= kRankLimit.maximum; ++depth) {
    cursor.advance();
    cursor.skip_space();
  }
  DigitTally digits;
  const bool has_item = cursor.take_ellipsis() || cursor.take_number(digits);
  if (depth == 0 || !has_item || cursor.peek() == '-' || cursor.peek() == '+') {
    return false;
  }
  // What else starts so: "[1/10]", "[12:30]", "{0: 'cat'}", "[3 of 5]", "[0, 1)".
  cursor.skip_space();
  cursor.take(",");
  cursor.skip_space();
  return closes_list(cursor.peek()) || cursor.take_ellipsis() ||
         (cursor.take_number(digits) && cursor.peek() != ')' && cursor.peek() != ':');
}

PrintedTensor parse_printed_list(PrintCursor& cursor) {
  PrintedTensor tensor;
  DigitTally digits;
  PrintedListParser(cursor, tensor, digits).parse(0);
  tensor.add_steps(digits, Padding::Unknown);
  return tensor;
}

std::optional<PrintedTensor> parse_printed_call(std::string_view callee, PrintCursor& cursor) {
  const std::string name = lower_case(callee);
  const std::optional<DType> scalar_type =
      cursor.peek() == '(' && name.starts_with("np.") ? printed_dtype(callee) : std::nullopt;
  PrintCursor ahead = cursor;
  if (!(scalar_type || name.ends_with("tensor") || name.ends_with("array") || name == "matrix") ||
      !ahead.take("(")) {
    return std::nullopt;
  }
  if (name == "masked_array") {
    ahead.refuse("a masked array hides values (print its filled())");
  }
  ahead.skip_space();
  // Whatever follows its first number, it is a print. Code, as in "np.array([1, x])", need not be.
  PrintCursor first = ahead;
  first.skip_any_of("[ ");
  DigitTally unused;
  const bool is_printed_list =
      ahead.peek() == '[' && name.find('.') == std::string::npos && first.take_number(unused);
  PrintedTensor tensor{.dtype = scalar_type};
  DigitTally digits;
  if (is_printed_list || ahead.rest().starts_with("[]") || starts_printed_list(ahead)) {
    PrintedListParser(ahead, tensor, digits).parse(0);
  } else if (ahead.take_ellipsis()) {
    ahead.refuse_ellipsis();
  } else if (const std::optional<Scalar> number = ahead.take_number(digits)) {
    // Not "matrix(0, 1)".
    PrintCursor next = ahead;
    next.skip_any_of(", \r\n");
    if (ahead.peek() != ')' && (next.take_name().empty() || next.peek() != '=')) {
      return std::nullopt;
    }
    tensor.values.push_back(*number);
  } else {
    return std::nullopt;
  }
  if (!parse_keywords(ahead, tensor) && !tensor.dtype) {
    if (callee == "tensor" || callee == "torch.tensor") {
      tensor.dtype = default_dtype(tensor.values, DType::Float32, DType::Complex64);
    } else if (callee == "array" || callee == "matrix") {
      tensor.dtype = default_dtype(tensor.values, DType::Float64, DType::Complex128);
    }
  }
  tensor.add_steps(digits, callee == "tensor" ? Padding::Always : Padding::Unknown);
  cursor = ahead;
  return tensor;
}

}  // namespace tenspect
