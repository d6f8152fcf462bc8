#pragma once

#include <string>
#include <vector>

namespace tenspect {

/// The operands that a list of files holds: one a line, or ended by NUL as `find -print0`
/// writes them. `path` may be "-". Throws an `Error` that names the list.
[[nodiscard]] std::vector<std::string> read_file_list(const std::string& path);

}  // namespace tenspect
