#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace tenspect {

[[nodiscard]] inline std::string_view long_name(const Flag& flag) {
  return flag.names.substr(flag.names.find("--"));
}

/// Empty if there is none.
[[nodiscard]] inline std::string_view short_name(const Flag& flag) {
  return flag.names.substr(0, flag.names.starts_with("--") ? 0 : 2);
}

/// The words that the flag takes; empty if it takes any text, or none.
[[nodiscard]] inline std::vector<std::string> choices_of(const Flag& flag) {
  std::vector<std::string> choices(1);
  for (const char letter : flag.value_name) {
    if (letter == '|') {
      choices.emplace_back();
    } else {
      choices.back() += letter;
    }
  }
  return choices.size() > 1 ? choices : std::vector<std::string>{};
}

}  // namespace tenspect
