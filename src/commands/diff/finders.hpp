#pragma once

#include <optional>

#include "commands/diff/cause.hpp"
#include "commands/diff/evidence.hpp"

namespace tenspect {

// One for each cause. A finder guesses from a few values, and verifies its guess on all of them.

[[nodiscard]] std::optional<Cause> find_rounded(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_axes_permuted(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_reordered(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_affine(const Evidence& evidence);
[[nodiscard]] std::optional<Cause> find_region(const Evidence& evidence);

}  // namespace tenspect
