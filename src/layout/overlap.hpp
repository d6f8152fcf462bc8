#pragma once

#include <cstdint>

#include "tenspect/layout.hpp"

namespace tenspect {

enum class Overlap : std::uint8_t {
  None,
  /// Two indices read one position.
  Some,
  /// Deciding would take too long, which happens only for large, irregular `as_strided` views.
  Unknown,
};

[[nodiscard]] Overlap overlap_of(const Layout& layout);

}  // namespace tenspect
