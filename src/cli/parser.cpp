#include "cli/parser.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "cli/flag_parts.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

const Flag* flag_named(const Command& command, std::string_view name) {
  const auto found =
      std::find_if(command.flags.begin(), command.flags.end(), [&](const Flag& flag) {
        return long_name(flag) == name || (!name.empty() && short_name(flag) == name);
      });
  return found == command.flags.end() ? nullptr : &*found;
}

/// Turns "--flag=value" into two words. CLI11 would give "--only=" the operand that follows it,
/// and make "-o=a.npy" a file named "=a.npy".
std::vector<std::string> with_values_apart(const Command& command, std::vector<std::string> words) {
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const std::size_t equals = word->find('=');
    const Flag* const flag = flag_named(command, std::string_view(*word).substr(0, equals));
    if (flag == nullptr) {
      continue;
    }
    if (equals != std::string::npos) {
      if (flag->value_name.empty()) {
        fail("{} takes no value", long_name(*flag));
      }
      std::string value = word->substr(equals + 1);
      word->resize(equals);
      word = words.insert(word + 1, std::move(value));
    } else if (!flag->value_name.empty() && ++word == words.end()) {
      fail("{} needs a value: {}", long_name(*flag), flag->value_name);
    }
  }
  return words;
}

CLI::Option* declare_flag(CLI::App& app, const Flag& flag) {
  const std::string names(flag.names);
  CLI::Option* const option = flag.value_name.empty()
                                  ? app.add_flag(names)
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
    const std::optional<std::string> meant = likely_meant(name, names);
    fail("{} has no flag {} ({})", command.name, excerpt(name),
         meant ? "did you mean " + *meant + "?"
               : fmt::format("see tenspect {} --help", command.name));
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
  words = with_values_apart(command, std::move(words));
  for (std::string& word : words) {
    word = with_keys_for_urls(std::move(word));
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
