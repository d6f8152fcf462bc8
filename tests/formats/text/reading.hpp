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

}  // namespace tenspect::test
