#pragma once

#include <cstdint>
#include <string_view>

#include "base/wide.hpp"
#include "commands/inspect/inspection.hpp"

namespace tenspect {

// clang-format off
enum class SortKey : std::uint8_t {
  Name, Position, Size, Elements,
  Min, Max, AbsMax, Mean, Std, NaN, Infinity, Zeros,
};
// clang-format on

/// In any letter case. Throws an `Error` that lists the keys.
[[nodiscard]] SortKey parse_sort_key(std::string_view text);

[[nodiscard]] constexpr bool is_statistic(SortKey key) { return key >= SortKey::Min; }
/// Whether each input's tensors stay together.
[[nodiscard]] constexpr bool keeps_inputs_apart(SortKey key) { return key <= SortKey::Position; }

/// The highest comes first. Not for names and positions.
[[nodiscard]] Wide sort_score(const InspectedTensor& inspected, SortKey key);

/// Names and positions rise within each input. Across all inputs, minima rise and other numbers
/// fall, with ties in name order and tensors that lack the number last.
/// Takes the tensors as `list_tensors` orders them.
void sort_tensors(Inspection& inspection, SortKey key);

}  // namespace tenspect
