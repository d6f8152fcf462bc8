#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/prints/print_cursor.hpp"

namespace tenspect {

// The text between prints.

/// The name in "x = ", "layer 1: ", "'w': " or "float x[2][3] = ", which `before` a print ends
/// with; else empty.
[[nodiscard]] std::string label_of_print(std::string_view before);

/// The extents in a declaration such as "float x[2][3] = "; else none.
[[nodiscard]] Shape declared_shape(std::string_view before);

/// Whether a list of integers after `before` describes a tensor, as in "torch.Size([2, 3])".
[[nodiscard]] bool introduces_shape(std::string_view before);

/// Passes a comment, or a line that was typed at a prompt, and returns what it asks to see: "x" for
/// ">>> print(x)", else nothing. `cursor` is at a line's start. Empty for any other line.
[[nodiscard]] std::optional<std::string> take_code_line(PrintCursor& cursor);

/// What may be values, and lies in no print. An integer among words is a step or a size.
struct StrayNumbers {
  std::int64_t count = 0;
  /// Those in lines of nothing else.
  std::int64_t count_in_rows = 0;
  /// These two are where the first one stands in the text.
  std::optional<std::size_t> number_position;
  std::optional<std::size_t> ellipsis_position;

  /// Counts those from `cursor` to the end of its text.
  void add(PrintCursor cursor);
};

}  // namespace tenspect
