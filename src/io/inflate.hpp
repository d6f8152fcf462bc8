#pragma once

#include "io/source.hpp"

namespace tenspect {

/// The content of a gzip file. Throws `Error` if it is damaged or inflates past the limit.
[[nodiscard]] SourcePtr gunzipped(const SourcePtr& source);

}  // namespace tenspect
