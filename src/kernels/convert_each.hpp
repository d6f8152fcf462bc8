#pragma once

#include <cstddef>
#include <cstring>
#include <span>

namespace tenspect {

/// Writes `convert` of each stored element to `out`. It is inlined into a kernel, so the compiler
/// vectorises it for that kernel's target.
template <class Stored, class Out, class Convert>
[[gnu::always_inline]] inline void convert_each(const std::byte* __restrict elements,
                                                std::span<Out> out, Convert convert) {
  Out* __restrict const values = out.data();
  for (std::size_t i = 0; i < out.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, elements + i * sizeof(Stored), sizeof(Stored));
    values[i] = static_cast<Out>(convert(stored));  // NOLINT(bugprone-signed-char-misuse)
  }
}

}  // namespace tenspect
