#pragma once

#include <cstddef>
#include <functional>

namespace tenspect::test {

/// Calls `work` once for each SIMD target that this CPU can run; a failure names the target.
void on_every_simd_target(const std::function<void()>& work);

/// Calls `work` under a thread count, and then restores the default.
void with_threads(std::size_t count, const std::function<void()>& work);

/// False under a sanitizer, whose shadow memory fits no `ulimit -v`.
[[nodiscard]] bool can_cap_address_space();

}  // namespace tenspect::test
