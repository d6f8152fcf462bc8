#pragma once

#include <vector>

#include "commands/stack/stacking.hpp"

namespace tenspect {

// The tensors that `stack` adds to the fields.
inline constexpr const char* kMaskSuffix = ".mask";
inline constexpr const char* kLengthsSuffix = ".lengths";
inline constexpr const char* kIndexName = "index";

/// Whether the output can hold more than the one field.
[[nodiscard]] bool has_room_for_extras(const StackRequest& request);
[[nodiscard]] bool adds_index(const StackRequest& request);

struct Agreement {
  /// One for each field.
  std::vector<FieldOptions> options;
  /// They keep only the remedies that passed when tried.
  std::vector<Mismatch> mismatches;
  /// As `Stacking::advice`.
  Hint advice;
};

/// Checks that the items agree with each other, the options and the output's format. Any advice,
/// in the result or in an `Error`, has passed this same check.
[[nodiscard]] Agreement check_agreement(const ItemSet& items, const StackRequest& request);

}  // namespace tenspect
