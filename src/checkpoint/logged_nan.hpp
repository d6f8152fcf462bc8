#pragma once

#include <cstdint>
#include <optional>

#include "io/source.hpp"

namespace tenspect {

/// The first line, from 1, in which a log or a table of metrics gives NaN as a value. Empty if
/// there is none, or the log is not text.
[[nodiscard]] std::optional<std::int64_t> line_of_logged_nan(const Source& log);

}  // namespace tenspect
