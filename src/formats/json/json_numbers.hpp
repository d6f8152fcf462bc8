#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/json/json_text.hpp"
#include "formats/text/value_arena.hpp"
#include "tenspect/error.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A bare value or nested lists, parsed.
struct NumberArray {
  DType dtype = DType::Float64;
  DTypeBasis basis = DTypeBasis::Inferred;
  /// As the lists nest.
  Shape shape;
  /// Unpacked and row-major.
  ValueSlot values;
  /// The first integer that was rounded because floats stand beside it; else empty.
  std::string_view rounded_integer;
};

/// Lists whose rows differ in length or depth.
class RaggedList : public Error {
 public:
  using Error::Error;
};

/// Parses `numbers`, a part of `text`, on all threads. `dtype` is a bool, integer or float dtype;
/// without one it is the first of bool, int64, uint64 and float64 that suits every value.
/// Throws `RaggedList`, or `Error` on bad syntax and on a value that the dtype cannot hold.
[[nodiscard]] NumberArray parse_numbers(const JsonText& text, std::string_view numbers,
                                        std::optional<DType> dtype, ValueArena& arena);

}  // namespace tenspect
