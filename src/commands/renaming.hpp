#pragma once

#include <span>
#include <string>
#include <vector>

namespace tenspect {

/// The new name of each of `names` after each rule "REGEX=NEW" in turn.
/// Throws `Error` on a bad rule, or if two names would collide.
[[nodiscard]] std::vector<std::string> renamed(std::span<const std::string> rules,
                                               const std::vector<std::string>& names);

}  // namespace tenspect
