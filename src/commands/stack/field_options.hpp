#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/casting.hpp"
#include "commands/stack/item_set.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {

/// One `--pad [NAME=]VALUE`. The name may be a glob, or that of a group of fields.
struct PadRule {
  std::optional<std::string> name;
  Scalar value;
};

[[nodiscard]] std::vector<PadRule> parse_pad_rules(std::span<const std::string> texts);

/// The flags that say how to stack.
struct FieldRules {
  std::int64_t axis = 0;
  Joining joining = Joining::NewAxis;
  /// The last rule that names a field wins over one without a name.
  std::vector<PadRule> pads;
  /// All but the value, which comes from `pads`.
  Padding padding;
  std::vector<CastRule> casts;
};

/// What the rules mean for one field.
struct FieldOptions {
  /// Its dtype is that of the first item, and holds for all once `item_dtypes` agree.
  StackOptions stack;
  /// Each tensor's dtype after inference and --cast; empty for one that has no say.
  std::vector<std::optional<DType>> item_dtypes;
};

/// One for each field. Throws `Error` if a rule names no field, or if inference would change an
/// integer.
[[nodiscard]] std::vector<FieldOptions> options_for_fields(const ItemSet& items,
                                                           const FieldRules& rules);

}  // namespace tenspect
