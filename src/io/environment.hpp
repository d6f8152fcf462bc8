#pragma once

#include <initializer_list>
#include <optional>
#include <string>

namespace tenspect {

/// The value of the first of these environment variables that is set and not blank, trimmed.
[[nodiscard]] std::optional<std::string> first_variable(std::initializer_list<const char*> names);

/// Whether one is 1, true, yes or on, in any letter case.
[[nodiscard]] bool is_variable_on(std::initializer_list<const char*> names);

/// With the home folder in place of a leading "~".
[[nodiscard]] std::string with_home(const std::string& path);

/// The text of a local file of settings; empty if there is no such file.
[[nodiscard]] std::optional<std::string> settings_text(const std::string& path);

}  // namespace tenspect
