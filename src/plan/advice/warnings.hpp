#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/advice/lineage.hpp"

namespace tenspect {

enum class WarningKind : std::uint8_t { ReshapeIsNotPermute, Overlap, NeedlessContiguous };

/// "reshape_is_not_permute", "overlap" or "needless_contiguous".
[[nodiscard]] std::string_view name_of(WarningKind kind);

/// Code that runs without complaint, and is often a bug.
struct Warning {
  WarningKind kind = WarningKind::Overlap;
  NodeId node{};
  std::string message;
};

/// Appends those about a layout op.
void add_warnings(const Lineage& lineage, NodeId node, std::vector<Warning>& warnings);

}  // namespace tenspect
