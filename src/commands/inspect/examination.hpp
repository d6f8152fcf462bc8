#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/inspect/inspection.hpp"

namespace tenspect {

/// What to read the values for.
struct Examination {
  bool statistics = false;
  /// Implies `statistics`.
  bool histogram = false;
  /// The largest grid of a heat map.
  std::optional<GridSize> heat_map;
  /// Fractions from 0 to 1. Any imply `statistics`.
  std::vector<double> quantiles{};
  /// How many of the largest values to find.
  std::optional<std::int64_t> top{};
  /// May count from the end. A tensor that lacks it is passed over.
  std::optional<std::int64_t> axis{};

  [[nodiscard]] bool wants_distribution() const { return !quantiles.empty() || top || axis; }
};

/// Notes how many tensors lack `axis`, or adds an error if all do.
void account_for_missing_axis(Inspection& inspection, std::int64_t axis);

/// Fills in the findings, heat maps and distributions of the readable tensors, on all cores. A
/// tensor that fails to read gets an `unreadable_reason` and an entry in `errors`; the rest carry
/// on.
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
