#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/plan/plan.hpp"

namespace tenspect {

inline constexpr std::int64_t kMostDrawnElements = 512;

/// For each element in row-major order, the position in the input's storage that it comes from.
/// A side with more than `kMostDrawnElements` is left out.
struct Drawing {
  std::optional<std::vector<std::int64_t>> before;
  std::optional<std::vector<std::int64_t>> after;
};

[[nodiscard]] Drawing draw_plan(const Plan& plan);

}  // namespace tenspect
