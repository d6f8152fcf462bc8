#pragma once

#include <functional>
#include <string>

#include "report/style.hpp"

namespace tenspect::test {

/// All that `write` writes.
[[nodiscard]] std::string text_written(const Style& style,
                                       const std::function<void(const TextOutput&)>& write);

/// Compares `text` with tests/report/snapshots/NAME.txt. With TENSPECT_UPDATE_SNAPSHOTS set, it
/// rewrites that file first.
void check_text_snapshot(const std::string& name, const std::string& text);

}  // namespace tenspect::test
