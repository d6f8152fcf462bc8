#pragma once

#include <cstdint>
#include <string>

namespace tenspect::syntax {

/// Leaves only the code of a paste, with each line where it was: no Markdown, prompts, outputs or
/// traceback, and plain forms of the quotes and spaces that web pages put in. Valid Python is not
/// changed. Gives the number of lines of prose and output that it emptied.
std::int64_t keep_only_code(std::string& text);

}  // namespace tenspect::syntax
