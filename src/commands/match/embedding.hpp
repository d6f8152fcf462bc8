#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/match/probe.hpp"

namespace tenspect::match {

/// One digit of a row-major position, in a mixed radix.
struct Digit {
  std::int64_t radix = 1;
  /// How far a step in it moves in each tensor.
  std::int64_t part_stride = 1;
  std::int64_t whole_stride = 1;
};

/// Where each element of a *part* lies in a *whole*: the part is a strided view of it, once its
/// axes are cut into digits. That covers permutations, reshapes, interleaving, slices and padding.
struct Embedding {
  std::int64_t offset = 0;
  std::vector<Digit> digits;

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::int64_t position_of(std::int64_t part_position) const;
  [[nodiscard]] bool covers(std::int64_t whole_position) const;
  /// The digits as runs that have no gap in the whole, innermost first. `part_stride` means
  /// nothing.
  [[nodiscard]] std::vector<Digit> runs() const;
};

/// The embedding that starts at `offset` and under which `line` leads from the part's values to the
/// whole's. It is found one digit at a time, from a few hundred values.
[[nodiscard]] std::optional<Embedding> embed(Probe& part, Probe& whole, std::int64_t offset,
                                             const Line& line);

/// Values from all over a part, and from where they lie in the whole.
struct Readings {
  std::vector<Reading> part;
  std::vector<Reading> whole;
};

/// All of a part that has no more than `count` elements.
[[nodiscard]] Readings read_embedded(Probe& part, Probe& whole, const Embedding& embedding,
                                     std::int64_t count);

/// Enough to notice a tenth of the elements out of place, 99.9 times in 100.
inline constexpr std::int64_t kCheckedValues = 64;

/// Whether `line` leads from `from` to `to`, but for the odd value that a quantiser gave up on.
[[nodiscard]] bool mostly_leads(const Line& line, const std::vector<Reading>& from,
                                const std::vector<Reading>& to);

}  // namespace tenspect::match
