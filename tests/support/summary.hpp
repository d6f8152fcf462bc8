#pragma once

#include <string>

#include "tenspect/file.hpp"

namespace tenspect::test {

/// "float32 [2, 2]: 0 1 2 3", or in place of the values the reason why there are none.
[[nodiscard]] std::string summary_of(const TensorFile& file, const std::string& name);

}  // namespace tenspect::test
