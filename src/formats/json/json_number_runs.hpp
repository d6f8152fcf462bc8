#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/json/json_text.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// The fast path: one run of a list whose shape is known, on one thread. It only says where it
// stopped; json_numbers.cpp works out why.

struct RunFormat {
  /// The number of values in a list at each depth, innermost first; empty for a bare value.
  std::span<const std::int64_t> list_sizes;
  /// Bool, integer or float.
  DType dtype = DType::Float64;
  /// An inferred dtype refuses the values that call for a wider one, such as 2.0 in int64.
  DTypeBasis basis = DTypeBasis::Stated;
};

enum class RunEnd : std::uint8_t {
  Done,
  /// Bad syntax, or a ragged list.
  Malformed,
  /// A valid value that the dtype does not take.
  Misfit,
};

struct RunResult {
  RunEnd end = RunEnd::Done;
  /// Where a misfit is; its `commas` are its row-major position.
  ListCursor misfit;
  /// The first integer that an inferred float64 does not hold exactly, or null.
  const char* rounded_integer = nullptr;
};

/// Parses the values from `start`, which is the start of the list or just after a comma, up to
/// row-major position `end_position`. `elements` is the whole list's unpacked output.
[[nodiscard]] RunResult parse_number_run(const RunFormat& format, ListCursor start,
                                         std::int64_t end_position, const char* text_end,
                                         std::byte* elements);

}  // namespace tenspect
