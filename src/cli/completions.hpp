#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace tenspect {

[[nodiscard]] std::string bash_completions(std::span<const Command> commands);
[[nodiscard]] std::string zsh_completions(std::span<const Command> commands);
[[nodiscard]] std::string fish_completions(std::span<const Command> commands);

}  // namespace tenspect
