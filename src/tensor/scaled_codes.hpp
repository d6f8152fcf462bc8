#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tenspect/dtype.hpp"

namespace tenspect {

// Quantised checkpoints store a weight as codes in a plain dtype (fp8, int8, packed 4-bit), and
// its scales as another tensor. Only the names tie the two together.

using HasName = std::function<bool(const std::string&)>;

/// The name of the scales of the tensor `name`, if it holds such codes.
[[nodiscard]] std::optional<std::string> scales_of(const std::string& name, DType dtype,
                                                   const HasName& has_name);

/// Throws `Error` unless codes in `from` are still plainly codes in `to`.
void require_codes_stay_codes(DType from, DType to, const std::string& scales);

}  // namespace tenspect
