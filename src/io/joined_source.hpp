#pragma once

#include <vector>

#include "io/source.hpp"

namespace tenspect {

/// `ranges`, which are not none and lie in one source, end to end.
[[nodiscard]] SourcePtr joined_source(std::vector<ByteRange> ranges);

}  // namespace tenspect
