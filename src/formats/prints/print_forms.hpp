#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "formats/prints/print_cursor.hpp"

namespace tenspect {

// A parser for each way to print a tensor. One that finds nothing of its kind leaves the cursor
// where it is. One that does throws `Error` if the rest is malformed.

/// Each takes about 40 bytes while it is parsed.
inline constexpr Limit kPrintedValueLimit{"values in one pasted print", 32'000'000};

/// Whether `cursor` is at nested brackets or braces whose first items are numbers.
[[nodiscard]] bool starts_printed_list(PrintCursor cursor);
/// `cursor` must be so.
[[nodiscard]] PrintedTensor parse_printed_list(PrintCursor& cursor);

/// A call such as `tensor([1., 2.], device='cuda:0')`. `cursor` is just after `callee`.
[[nodiscard]] std::optional<PrintedTensor> parse_printed_call(std::string_view callee,
                                                              PrintCursor& cursor);

/// Whether `text` has the line that ends a print of libtorch: `[ CPUFloatType{2,3} ]`.
[[nodiscard]] bool has_libtorch_footer(std::string_view text);

struct LibtorchPrint {
  PrintedTensor tensor;
  /// Of its first value or heading.
  std::size_t start = 0;
};

/// `cursor` is at the footer, and the values lie between `earliest` and there.
[[nodiscard]] std::optional<LibtorchPrint> parse_libtorch_print(PrintCursor& cursor,
                                                                std::size_t earliest);

/// The elements of one tensor from lines such as `out[1][2] = 0.5`, in any order.
class IndexedElements {
 public:
  /// `cursor` is just after the name. Passes the index and any "=", if a number follows.
  [[nodiscard]] static std::optional<Index> take_subscript(PrintCursor& cursor);

  /// Takes that number.
  void add(const Index& index, PrintCursor& cursor);
  /// Throws `Error` unless there is each element exactly once.
  [[nodiscard]] PrintedTensor finish(const std::string& name) const;

 private:
  Shape shape_;
  /// End to end.
  std::vector<std::int64_t> indices_;
  std::vector<Scalar> values_;
  DigitTally digits_;
};

}  // namespace tenspect
