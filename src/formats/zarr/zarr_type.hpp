#pragma once

#include <string>

#include "base/json_tree.hpp"
#include "formats/numpy/numpy_array.hpp"

namespace tenspect {

/// The fields and the width of either version's data type. One that is unknown is opaque.
[[nodiscard]] NumpyArray zarr_records(const JsonTree& data_type);

/// One record that holds `fill_value`, in its fields' byte orders. Throws `Error` if it cannot.
[[nodiscard]] std::string zarr_fill(const NumpyArray& records, const JsonTree& fill_value);

}  // namespace tenspect
