#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/numpy/numpy_array.hpp"
#include "io/source.hpp"

namespace tenspect {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  NumpyArray array;
  /// Where the elements start.
  std::int64_t size_bytes = 0;
};

/// `head` is as much of the start of `source` as is at hand; only the rest is read, in order.
/// Throws `Error` on a bad header.
[[nodiscard]] NpyHeader read_npy_header(const Source& source, std::string_view head);

/// The bytes that NumPy writes before a row-major array. It must have a name for `dtype`.
[[nodiscard]] std::string npy_header_bytes(DType dtype, const Shape& shape);

}  // namespace tenspect
