#pragma once

#include <unordered_map>

#include "formats/pytorch/pickle.hpp"

namespace tenspect {

/// Finds the bytes objects of one pickle, without loading them.
class PickleBytes {
 public:
  /// Protocol 2 has no bytes type, so `value` may also be a call that would make them from text.
  /// Throws `Error` if it is neither.
  [[nodiscard]] ByteRange of(PickleValue value);

 private:
  std::unordered_map<PickleId, SourcePtr> decoded_;
};

/// Whether `value` is bytes in any of those forms.
[[nodiscard]] bool is_pickled_bytes(PickleValue value);

}  // namespace tenspect
