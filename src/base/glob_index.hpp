#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenspect {

/// For each glob, the places of the names that `glob_matches`, in order. A glob is tried only on
/// the names that hold all of its plain text, so many globs cost little more than one.
[[nodiscard]] std::vector<std::vector<std::size_t>> match_globs(std::span<const std::string> globs,
                                                                std::span<const std::string> names);

/// Globs without choices in braces, which between them match all that the choices of `glob` do, and
/// maybe more. Empty if there would be more than `most`. Defined beside `glob_matches`.
[[nodiscard]] std::optional<std::vector<std::string>> expand_braces(const std::string& glob,
                                                                    std::size_t most);

}  // namespace tenspect
