#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/codes.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// How codes lie in a tensor of words: as one stream along `axis` for each index of the others.
struct CodePacking {
  /// From 1 to 8.
  int bits = 4;
  /// Any but the last needs 32-bit words.
  std::size_t axis = 0;
  /// The codes in each stream, whose last word may have room for more.
  std::int64_t count = 0;
  CodeOrder order = CodeOrder::LowFirst;
};

/// How many words of `dtype` a stream takes.
[[nodiscard]] std::int64_t words_for_codes(std::int64_t count, int bits, DType dtype);

/// The codes as uint8, unpacked when they are read. Throws `Error` unless `words` has just the
/// extent that they need.
[[nodiscard]] Tensor unpacked_codes(const Tensor& words, const CodePacking& packing);

}  // namespace tenspect
