#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "report/style.hpp"

namespace tenspect {

/// On a terminal, breaks `text` at spaces, but not before a number, and indents the later lines.
void write_wrapped(const TextOutput& out, const std::string& text, std::size_t indent);

/// `text` in a column after its label, which has up to 10 letters.
void write_fact(const TextOutput& out, std::string_view label, const std::string& text);

/// Off a terminal, starts each line with "# " and drops blank ones, so that scripts can tell the
/// rows of a table from all else. `out` must outlive the result.
[[nodiscard]] TextOutput as_commentary(const TextOutput& out);

}  // namespace tenspect
