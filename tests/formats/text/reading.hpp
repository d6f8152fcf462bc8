#pragma once

#include <string>

#include "tenspect/file.hpp"

namespace tenspect::test {

/// Such as "float32 [2] 1.0 nan". In place of values that cannot be read, "unreadable".
[[nodiscard]] std::string described(const Tensor& tensor);
/// Each tensor's name and description, separated by "; ".
[[nodiscard]] std::string described(const TensorFile& file);

/// `described` for `bytes` as the file `path`; or "error: " and the message.
[[nodiscard]] std::string reading_of(const std::string& path, const std::string& bytes,
                                     const OpenOptions& options = {});

/// What `check` and `diff` would not pass over in `bytes` as the file `path`: "NAME: REASON" for
/// each skipped part that looks like numbers, and "NAME = VALUE" for each plain number.
[[nodiscard]] std::string besides_tensors(const std::string& path, const std::string& bytes);

[[nodiscard]] inline std::string json_reading(const std::string& text) {
  return reading_of("t.json", text);
}

}  // namespace tenspect::test
