#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace tenspect {

inline constexpr std::string_view kToolSummary =
    "answer questions about tensors without starting Python";
inline constexpr std::string_view kOperandHelp =
    "An operand is FILE, FILE::NAME, FILE::'GLOB', a folder, a URL, or - for standard input.";
inline constexpr std::string_view kExitHelp =
    "The exit code is 0 if all is fine, 1 if the answer is no, and 2 on bad usage or input.";

[[nodiscard]] std::string general_help(std::span<const Command> commands);
[[nodiscard]] std::string command_help(const Command& command);

}  // namespace tenspect
