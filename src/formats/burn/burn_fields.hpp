#pragma once

#include "formats/burn/burn_dtype.hpp"
#include "formats/burn/token_reader.hpp"

namespace tenspect {

// The fields that a burnpack and a record share. Each reads the next value.

[[nodiscard]] BurnDType read_burn_dtype(TokenReader& reader);
/// `[2, 3]`, or `{"dims": [2, 3]}`.
[[nodiscard]] Shape read_burn_shape(TokenReader& reader);

}  // namespace tenspect
