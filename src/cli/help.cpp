#include "cli/help.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/flag_parts.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kHelpColumns = 80;

/// `text` from column `indent` on, wrapped at spaces, after `label` on its first line.
std::string help_entry(std::string label, std::size_t indent, std::string_view text) {
  std::string entry;
  std::string line = std::move(label);
  const auto end_line = [&] {
    entry += line + "\n";
    line.clear();
  };
  if (!line.empty() && line.size() + 2 > indent) {
    end_line();
  }
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (line.size() > indent && line.size() + 1 + word.size() > kHelpColumns) {
      end_line();
    }
    line.resize(line.size() > indent ? line.size() + 1 : indent, ' ');
    line += word;
  }
  end_line();
  return entry;
}

std::string help_footer() {
  return "\n" + help_entry({}, 0, kOperandHelp) + help_entry({}, 0, kExitHelp);
}

}  // namespace

std::string general_help(std::span<const Command> commands) {
  std::string help =
      fmt::format("tenspect: {}\n\nUsage: tenspect COMMAND [FLAGS]\n\nCommands:\n", kToolSummary);
  for (const Command& command : commands) {
    help += help_entry(fmt::format("  {}", command.name), 16, command.summary);
  }
  help += "\nExamples:\n";
  for (const Command& command : commands) {
    help += command.examples.empty() ? "" : fmt::format("  {}\n", command.examples.front());
  }
  help += "\nAlso:\n";
  help += help_entry("  COMMAND --help", 32, "The command's flags and more examples");
  help += help_entry("  --version", 32, "The version");
  help += help_entry("  --generate man|bash|zsh|fish", 32, "The manual page, or shell completions");
  return help + help_footer();
}

std::string command_help(const Command& command) {
  std::string help = help_entry({}, 0, command.summary);
  help +=
      fmt::format("\nUsage: tenspect {} {} [FLAGS]\n\nFlags:\n", command.name, command.operands);
  for (const Flag& flag : command.flags) {
    const std::string_view brief = short_name(flag);
    help +=
        help_entry(fmt::format("  {}{}{}{}{}", brief, brief.empty() ? "" : ", ", long_name(flag),
                               flag.value_name.empty() ? "" : " ", flag.value_name),
                   26,
                   std::string(flag.help) +
                       (flag.repetition == Repetition::Repeatable ? " (repeatable)" : ""));
  }
  help += "\nExamples:\n";
  for (const std::string_view example : command.examples) {
    help += fmt::format("  {}\n", example);
  }
  const bool opens_tensors = std::ranges::count(command.flags, "--raw", &Flag::names) > 0;
  return help + (opens_tensors ? help_footer() : "\n" + help_entry({}, 0, kExitHelp));
}

}  // namespace tenspect
