#pragma once

#include <cstdint>
#include <unordered_map>

#include "formats/pytorch/pickle.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// Finds the bytes objects of one pickle, without loading them.
class PickleBytes {
 public:
  /// Protocol 2 has no bytes type, so `value` may also be a call that would make them from text.
  /// Throws `Error` if it is neither.
  [[nodiscard]] ByteRange of(PickleValue value);
  /// Also throws unless there are `size_bytes`.
  [[nodiscard]] ByteRange of(PickleValue value, std::int64_t size_bytes);
  /// A list of Python's floats or integers, packed as `dtype`: a float32, a float64 or an integer.
  [[nodiscard]] ByteRange of_numbers(PickleValue list, DType dtype);

 private:
  std::unordered_map<PickleId, SourcePtr> decoded_;
};

/// Whether `value` is bytes in any of those forms.
[[nodiscard]] bool is_pickled_bytes(PickleValue value);

}  // namespace tenspect
