#pragma once

#include "base/json_writer.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// Streams the values as nested lists; rank 0 gives a bare value.
/// Throws `Error` if they cannot be read, or if an empty tensor would take too many empty lists.
void write_nested_values(JsonWriter& json, const Tensor& tensor);

}  // namespace tenspect
