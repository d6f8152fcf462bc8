#pragma once

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// Replaces the tensors of each quantised weight of `file` by its float32 values, which are
/// computed when they are read. Throws an `Error` that names the first weight whose scheme is not
/// known or not settled, or whose parts do not fit together.
void dequantise_weights(const Store& store, TensorFile& file);

}  // namespace tenspect
