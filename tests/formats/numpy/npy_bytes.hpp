#pragma once

#include <string>

#include "support/zips.hpp"

namespace tenspect::test {

/// A .npy file of version 2, with no padding.
inline std::string npy_with_header(const std::string& header, const std::string& data = {}) {
  return std::string("\x93NUMPY\x02") + '\0' + little_endian_bytes(header.size(), 4) + header +
         data;
}

/// `descr` and `shape` are Python literals.
inline std::string npy_of(const std::string& descr, const std::string& shape,
                          const std::string& data = {}) {
  return npy_with_header("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}",
                         data);
}

/// A 'descr' of `count` fields of one byte.
inline std::string npy_fields(int count) {
  std::string descr = "[";
  for (int i = 0; i < count; ++i) {
    descr += "('','u1'),";
  }
  return descr + "]";
}

}  // namespace tenspect::test
