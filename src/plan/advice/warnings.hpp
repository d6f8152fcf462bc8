#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/graph/chain.hpp"

namespace tenspect {

enum class WarningKind : std::uint8_t { ReshapeIsNotPermute, Overlap, NeedlessContiguous };

/// "reshape_is_not_permute", "overlap" or "needless_contiguous".
[[nodiscard]] std::string_view name_of(WarningKind kind);

/// Code that runs without complaint, and is often a bug.
struct Warning {
  WarningKind kind = WarningKind::Overlap;
  std::size_t step = 0;
  std::string message;
};

/// In the order of the steps.
[[nodiscard]] std::vector<Warning> warnings_about(const PlannedChain& planned);

}  // namespace tenspect
