#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/match/corner.hpp"
#include "commands/match/embedding.hpp"

namespace tenspect::match {

/// How well a sample bears out that two tensors hold the same values. The strongest is first.
enum class Bond : std::uint8_t {
  /// They agree within rounding, and that cannot be chance.
  Firm,
  /// They agree within rounding, but are constant or tiny, so others might too.
  Weak,
  /// They are related, but further apart than rounding explains.
  Near,
};

enum class Side : std::uint8_t { Expected, Actual };

/// How a part lies in a whole, and what was done to its values.
struct Relation {
  Embedding embedding;
  /// From EXPECTED's values to ACTUAL's.
  Affine line;
  Bond bond = Bond::Firm;
  /// The rms error that is left, as a share of the values' spread.
  double misfit = 0;
};

/// A probe, and its corner at the position where a part may start.
struct Viewpoint {
  Probe* probe;
  const Corner* corner;
};

/// Whether `part`, which belongs to `part_side`, lies in `whole` from `offset` on.
[[nodiscard]] std::optional<Relation> relate(Viewpoint part, Viewpoint whole, std::int64_t offset,
                                             Side part_side);

/// Whether they could be one line, given their errors.
[[nodiscard]] bool agree(const Affine& first, const Affine& second);

}  // namespace tenspect::match
