#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tenspect/error.hpp"

namespace tenspect {

/// Plans a call again with more settings, and throws the `Error` that it then ends in, if any.
using Attempt = std::function<void(std::span<const Setting>)>;

/// "add A B".
[[nodiscard]] Hint hint_to_add(std::vector<Setting> settings);

/// Tries `settings`, and adds those that each further error hints at. Gives all of them once the
/// call passes, and nothing if it never does.
[[nodiscard]] std::optional<std::vector<Setting>> settings_that_pass(std::vector<Setting> settings,
                                                                     const Attempt& attempt);

/// `error`, where any advice to add settings passes when it is taken as it stands, or is gone.
[[nodiscard]] Error with_tried_hint(const Error& error, const Attempt& attempt);

}  // namespace tenspect
