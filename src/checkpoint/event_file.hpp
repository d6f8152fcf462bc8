#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/source.hpp"

namespace tenspect {

/// For each tag in a TensorBoard event file whose scalars, histograms or tensors hold a NaN, the
/// step of the first. Throws `Error` if the file is damaged. Its last record may be unfinished, as
/// in a run that goes on or was killed.
[[nodiscard]] std::map<std::string, std::int64_t> steps_of_logged_nans(const SourcePtr& events);

}  // namespace tenspect
