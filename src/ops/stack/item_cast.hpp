#pragma once

#include <string>

#include "tenspect/tensor.hpp"

namespace tenspect {

/// As `Tensor::cast`, but the `Error` at a value that does not fit gives `name`: a file's own name
/// does not tell which of its many items is at fault.
[[nodiscard]] Tensor cast_under_name(const Tensor& tensor, DType dtype, std::string name);

}  // namespace tenspect
