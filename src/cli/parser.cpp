#include "cli/parser.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/flag_parts.hpp"
#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace tenspect {
namespace {

CLI::Option* declare_flag(CLI::App& app, const Flag& flag) {
  const std::string names(flag.names);
  CLI::Option* const option = flag.value_name.empty()
                                  ? app.add_flag(names)->disable_flag_override()
                                  : app.add_option(names)->expected(1)->allow_extra_args(false);
  return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::vector<std::string> checked_flag_values(const Flag& flag, std::vector<std::string> values) {
  if (flag.repetition == Repetition::Once &&
      std::count(values.begin(), values.end(), values[0]) != std::ssize(values)) {
    fail("{} is given more than once, with different values", long_name(flag));
  }
  const std::vector<std::string> choices = choices_of(flag);
  for (std::string& value : values) {
    value = choices.empty() ? value : lower_case(trimmed(value));
    if (!choices.empty() && std::find(choices.begin(), choices.end(), value) == choices.end()) {
      fail("{} takes one of {}, not '{}'", long_name(flag), joined(choices, ", "), excerpt(value));
    }
  }
  return values;
}

/// What no flag took, in which a word that starts with a dash is a mistyped flag.
std::vector<std::string> checked_operands(const Command& command, std::vector<std::string> words) {
  const auto marker = std::find(words.begin(), words.end(), "--");
  const auto unknown = std::find_if(words.begin(), marker, [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' && !word.starts_with("-::");
  });
  if (unknown != marker) {
    std::vector<std::string> names;
    for (const Flag& flag : command.flags) {
      names.emplace_back(long_name(flag));
    }
    const std::string name = unknown->substr(0, unknown->find('='));
    fail("{} has no flag {} (did you mean {}?)", command.name, excerpt(name),
         nearest_names(name, names).front());
  }
  if (marker != words.end()) {
    words.erase(marker);
  }
  return words;
}

}  // namespace

Arguments parse_arguments(const Command& command, std::vector<std::string> words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<CLI::Option*> options;
  for (const Flag& flag : command.flags) {
    options.push_back(declare_flag(app, flag));
  }
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    fail("{} (see tenspect {} --help)", error.what(), command.name);
  }
  Arguments::Values values;
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (options[i]->count() > 0) {
      values.emplace(long_name(command.flags[i]),
                     checked_flag_values(command.flags[i], options[i]->results()));
    }
  }
  return {checked_operands(command, app.remaining()), std::move(values)};
}

}  // namespace tenspect
