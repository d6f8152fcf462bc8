#include "cli/completions.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/flag_parts.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

bool takes_path(const Flag& flag) { return flag.value_name == "FILE"; }

/// The values to offer for a flag, separated by spaces.
std::string offered_values(const Flag& flag) {
  std::vector<std::string> words = choices_of(flag);
  if (flag.value_name.find("DTYPE") != std::string_view::npos) {
    for (const DTypeInfo& info : dtype_table()) {
      if (info.kind != DTypeKind::Opaque && info.kind != DTypeKind::Quantised) {
        words.emplace_back(info.name);
      }
    }
  }
  return joined(words, " ");
}

std::vector<std::string> spellings_of(const Flag& flag) {
  std::vector<std::string> spellings{std::string(long_name(flag))};
  if (!short_name(flag).empty()) {
    spellings.emplace_back(short_name(flag));
  }
  return spellings;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    escaped += special.find(letter) == std::string_view::npos ? "" : "\\";
    escaped += letter;
  }
  return escaped;
}

std::string double_quoted(std::string_view text) {
  return "\"" + with_backslashes(text, "\\\"$`") + "\"";
}

std::string bash_case_for(const Command& command) {
  std::string script = fmt::format("    {})\n      case $previous in\n", command.name);
  std::vector<std::string> names{"--help"};
  for (const Flag& flag : command.flags) {
    names.emplace_back(long_name(flag));
    if (!flag.value_name.empty()) {
      const std::string action =
          takes_path(flag)
              ? "return"
              : fmt::format("compopt +o default 2>/dev/null; words='{}'", offered_values(flag));
      script += fmt::format("        {}) {} ;;\n", joined(spellings_of(flag), "|"), action);
    }
  }
  return script + fmt::format("        *) [[ $current == -* ]] && words='{}' ;;\n      esac ;;\n",
                              joined(names, " "));
}

std::string zsh_case_for(const Command& command) {
  std::string script = fmt::format("  {})\n    _arguments", command.name);
  for (const Flag& flag : command.flags) {
    const std::string choices = offered_values(flag);
    const std::string action = takes_path(flag)  ? "_files"
                               : choices.empty() ? " "
                                                 : "(" + choices + ")";
    const std::string value =
        flag.value_name.empty() ? "" : ":" + with_backslashes(flag.value_name, ":") + ":" + action;
    for (const std::string& spelling : spellings_of(flag)) {
      script += " \\\n      " +
                double_quoted(fmt::format("{}{}{}[{}]{}",
                                          flag.repetition == Repetition::Once ? "" : "*", spelling,
                                          !value.empty() && spelling.starts_with("--") ? "=" : "",
                                          with_backslashes(flag.help, "\\[]"), value));
    }
  }
  return script + " \\\n      '*:operand:_files' ;;\n";
}

std::string fish_quoted(std::string_view text) { return "'" + with_backslashes(text, "\\'") + "'"; }

}  // namespace

std::string bash_completions(std::span<const Command> commands) {
  std::string cases;
  std::string names;
  for (const Command& command : commands) {
    cases += bash_case_for(command);
    names += fmt::format("{} ", command.name);
  }
  return fmt::format(R"sh(_tenspect() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} words=
  # bash makes three words of --flag=value.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD-2]}}
  [[ $current == = ]] && current=
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _tenspect tenspect
)sh",
                     names, cases);
}

std::string zsh_completions(std::span<const Command> commands) {
  std::string cases;
  std::string names;
  for (const Command& command : commands) {
    cases += zsh_case_for(command);
    names +=
        fmt::format("    {}\n", double_quoted(fmt::format("{}:{}", command.name, command.summary)));
  }
  return fmt::format(R"sh(#compdef tenspect
_tenspect() {{
  if ((CURRENT == 2)); then
    local -a subcommands=(
{}    )
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# Found through fpath, this file is the function's first call; otherwise it is being sourced.
if [[ $funcstack[1] == _tenspect ]]; then
  _tenspect "$@"
else
  compdef _tenspect tenspect
fi
)sh",
                     names, cases);
}

std::string fish_completions(std::span<const Command> commands) {
  std::string script;
  for (const Command& command : commands) {
    script += fmt::format("complete -c tenspect -n __fish_use_subcommand -f -a {} -d {}\n",
                          command.name, fish_quoted(command.summary));
    for (const Flag& flag : command.flags) {
      script += fmt::format("complete -c tenspect -n '__fish_seen_subcommand_from {}' -l {}",
                            command.name, long_name(flag).substr(2));
      script += short_name(flag).empty() ? "" : fmt::format(" -s {}", short_name(flag).substr(1));
      if (!flag.value_name.empty()) {
        script += takes_path(flag) ? " -r" : " -x -a " + fish_quoted(offered_values(flag));
      }
      script += fmt::format(" -d {}\n", fish_quoted(flag.help));
    }
  }
  return script;
}

}  // namespace tenspect
