#pragma once

#include <vector>

#include "commands/stack/batch_entries.hpp"

namespace tenspect {

struct Agreement {
  /// One for each field.
  std::vector<FieldOptions> options;
  std::vector<BatchEntry> entries;
  /// They keep only the remedies that passed when tried.
  std::vector<Mismatch> mismatches;
  /// As `Stacking::advice`.
  Hint advice;
};

/// Checks that the items agree with each other, the options and the output's format. Any advice,
/// in the result or in an `Error`, has passed this same check.
[[nodiscard]] Agreement check_agreement(const ItemSet& items, const StackRequest& request);

}  // namespace tenspect
