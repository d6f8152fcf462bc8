#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/detail.hpp"

namespace tenspect {

inline constexpr std::int64_t kMostDrawnElements = 512;

/// For each element in row-major order, the position in the input's storage that it comes from.
/// A side with more than `kMostDrawnElements` is left out.
struct Drawing {
  Layout input;
  Layout result;
  bool is_copy = false;
  std::optional<std::vector<std::int64_t>> before;
  std::optional<std::vector<std::int64_t>> after;
};

/// Throws `Error` unless layout ops alone lead to the result, and keep the elements' size.
[[nodiscard]] Drawing draw_plan(const Plan::Detail& plan);

}  // namespace tenspect
