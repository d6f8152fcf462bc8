#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

/// Orders runs of digits by value, so "2" comes before "10". A strict total order.
[[nodiscard]] bool natural_less(std::string_view left, std::string_view right);

/// Matches the whole name. `*` crosses dots and slashes; `?`, `[a-z]`, `\`, `{a,b}` and
/// `{0..6..2}` work as in a shell. Braces also match themselves, as they do in stored specs.
[[nodiscard]] bool glob_matches(const std::string& glob, const std::string& name);
/// Whether one of `globs`, which are separated by single spaces and have no braces or escapes,
/// matches.
[[nodiscard]] bool matches_one_of(std::string_view globs, const std::string& name);
/// As `glob_matches`, but a name with brackets or stars in it is also matched as it stands.
[[nodiscard]] bool picks_name(const std::string& pattern, const std::string& name);
/// False if no name that starts with `prefix` matches.
[[nodiscard]] bool glob_may_match_after(const std::string& glob, const std::string& prefix);

[[nodiscard]] bool is_glob(std::string_view text);
/// A glob that matches `name` and nothing else.
[[nodiscard]] std::string escape_glob(std::string_view name);

/// Up to three of `names`, the closest to `wanted` first.
[[nodiscard]] std::vector<std::string> nearest_names(std::string_view wanted,
                                                     const std::vector<std::string>& names);

/// The one of `names` that `typed` is a part or a slight misspelling of, if there is one.
[[nodiscard]] std::optional<std::string> likely_meant(std::string_view typed,
                                                      const std::vector<std::string>& names);

/// "parent.child", or the one that is not empty.
[[nodiscard]] std::string join_name(std::string_view parent, std::string_view child);

}  // namespace tenspect
