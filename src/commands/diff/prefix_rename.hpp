#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tenspect {

struct NameSets {
  /// Only in EXPECTED.
  std::vector<std::string> missing;
  /// Only in ACTUAL.
  std::vector<std::string> extra;
  std::vector<std::string> paired;
};

/// A `REGEX=NEW` that adds, drops or replaces a prefix, if one pairs at least half of the names
/// that could be paired and leaves the paired ones alone. It is safe between single quotes.
[[nodiscard]] std::optional<std::string> suggest_prefix_rename(const NameSets& names);

}  // namespace tenspect
