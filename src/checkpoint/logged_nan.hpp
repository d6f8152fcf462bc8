#pragma once

#include <string>
#include <vector>

#include "io/store.hpp"

namespace tenspect {

/// Names the first place at which a log gives NaN as a value: "line_7" in text, and "TAG.step_7"
/// for each tag of TensorBoard's. Throws `Error` if the log cannot be read.
[[nodiscard]] std::vector<std::string> places_of_logged_nans(const Store& store,
                                                             const std::string& key);

}  // namespace tenspect
