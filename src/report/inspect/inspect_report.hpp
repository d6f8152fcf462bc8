#pragma once

#include <cstdint>
#include <optional>

#include "base/json_writer.hpp"
#include "commands/inspect/inspection.hpp"
#include "commands/inspect/ordering.hpp"
#include "report/style.hpp"

namespace tenspect {

/// What to show, besides the histograms and heat maps that an `Inspection` holds.
struct InspectDisplay {
  bool statistics = false;
  bool values = false;
  bool metadata = false;
  /// On a terminal too, fold and elide nothing.
  bool everything = false;
  /// Totals by this many dotted parts of the names.
  std::optional<std::int64_t> depth;
  /// The order that the tensors are in.
  SortKey order = SortKey::Name;
};

/// Whether the text describes one tensor at length, for which it needs that tensor's findings.
[[nodiscard]] bool shows_one_tensor(const Inspection& inspection, const InspectDisplay& display);

void write_inspection_text(const TextOutput& out, const Inspection& inspection,
                           const InspectDisplay& display);

/// Writes "files", "tensors" and "totals" into an object that the caller has begun.
void write_inspection_keys(JsonWriter& json, const Inspection& inspection,
                           const InspectDisplay& display);
/// Those of them that add up the tensors' sizes.
void write_totals_keys(JsonWriter& json, const Inspection& inspection,
                       const InspectDisplay& display);

}  // namespace tenspect
