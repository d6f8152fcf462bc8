#pragma once

#include <cstdint>
#include <optional>

#include "commands/inspect/inspection.hpp"

namespace tenspect {

/// What to read the values for.
struct Examination {
  bool statistics = false;
  /// Implies `statistics`.
  bool histogram = false;
  /// The largest grid of a heat map.
  std::optional<GridSize> heat_map;
};

/// Fills in the findings and heat maps of the readable tensors, on all cores. A tensor that fails
/// to read gets an `unreadable_reason` and an entry in `errors`; the rest carry on.
void examine(Inspection& inspection, const Examination& examination);

enum class ValuesNeeded : std::uint8_t {
  /// A tensor may be of a kind that has no numbers to read, but not too repetitive to read.
  Decodable,
  All,
  /// As `All`, and within the limit on repeated elements.
  PrintedInFull,
};

/// Adds to `errors` each tensor whose values are needed and known to be unreadable.
void require_values(Inspection& inspection, ValuesNeeded needed);

}  // namespace tenspect
