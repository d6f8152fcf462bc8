#pragma once

#include <string_view>

#include "formats/json/json_number_runs.hpp"
#include "formats/json/json_text.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// The shape of `numbers`, found by visiting every row on one thread. Throws an `Error` that gives
/// the line and column of the first bad syntax, or the index path of the first odd row.
[[nodiscard]] Shape checked_nesting(const JsonText& text, std::string_view numbers,
                                    BarePoint bare_point);

}  // namespace tenspect
