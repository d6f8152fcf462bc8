#pragma once

#include <optional>
#include <string_view>

#include "tenspect/reshape.hpp"

namespace tenspect {

/// "torch", "numpy" or "burn".
[[nodiscard]] std::string_view name_of(Rules rules);
/// Throws `Error` on any other name.
[[nodiscard]] Rules parse_rules(std::string_view name);

/// Why Burn's planner copies without looking for a view, as a phrase; empty if it does not copy.
[[nodiscard]] std::optional<std::string_view> burn_objection(const Layout& from, const Shape& to);

/// `plan_reshape`, as cautious as `rules` are. `to` holds no -1.
[[nodiscard]] ReshapeAction plan_reshape_under(Rules rules, const Layout& from, const Shape& to);

}  // namespace tenspect
