#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenspect {

enum class SimdTarget : std::uint8_t { Baseline, Sse4, Avx2, Avx512 };

[[nodiscard]] std::string_view name_of(SimdTarget target);
/// The targets that this CPU can run, the best last.
[[nodiscard]] std::vector<SimdTarget> runnable_simd_targets();
/// The best runnable target, unless a test chose another.
[[nodiscard]] SimdTarget current_simd_target();
void set_simd_target(SimdTarget target);

}  // namespace tenspect
