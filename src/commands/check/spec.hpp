#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/check/rules.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

struct SpecEntry {
  /// Or a tensor's exact name.
  std::string glob;
  CheckRules rules;
};

/// A stored format: docs/check.md defines it, and every spec that reads today must always read.
struct Spec {
  /// In the file's order.
  std::vector<SpecEntry> entries;
  bool allows_extra = true;

  /// Whether any file could fail it. A glob alone is a rule, since it must match.
  [[nodiscard]] bool has_rule() const {
    return !allows_extra || std::any_of(entries.begin(), entries.end(), [](const SpecEntry& entry) {
      return entry.glob != "*" || !entry.rules.empty();
    });
  }
};

/// Throws `Error` on bad JSON, an unknown or repeated key, or a value of the wrong type.
[[nodiscard]] Spec parse_spec(std::string_view json);
[[nodiscard]] Spec read_spec(const std::string& path);
/// Whether `path` is a file that reads as a spec with a rule.
[[nodiscard]] bool is_spec_file(const std::string& path);

/// The key that stands for exactly `name` in a spec.
[[nodiscard]] std::string spec_key(const std::string& name);

/// Records each tensor's shape and dtype, and the other rules of `common`, with no extra allowed.
/// Throws `Error` if `path` names a tensor file, an input, or the spec that was applied.
void write_spec(const std::string& path, const TensorFile& file, const CheckRules& common,
                const std::optional<std::string>& applied_spec);

}  // namespace tenspect
