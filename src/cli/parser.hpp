#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace tenspect {

/// Parses the words of a command line, less the command's own name. Throws `Error` on bad usage.
[[nodiscard]] Arguments parse_arguments(const Command& command, std::vector<std::string> words);

}  // namespace tenspect
