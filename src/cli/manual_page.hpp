#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace tenspect {

/// tenspect(1), in roff.
[[nodiscard]] std::string manual_page(std::span<const Command> commands);

}  // namespace tenspect
