#include "kernels/simd_target.hpp"

#include <array>
#include <atomic>

namespace tenspect {
namespace {

std::atomic<SimdTarget>& chosen_simd_target() {
  static std::atomic<SimdTarget> target{runnable_simd_targets().back()};
  return target;
}

}  // namespace

std::string_view name_of(SimdTarget target) {
  constexpr std::array kNames{"baseline", "sse4", "avx2", "avx512"};
  return kNames.at(static_cast<std::size_t>(target));
}

std::vector<SimdTarget> runnable_simd_targets() {
  std::vector<SimdTarget> targets{SimdTarget::Baseline};
#if defined(__x86_64__)
  // Each target needs all that Highway compiles it with, and those below it.
  __builtin_cpu_init();
  const bool has_sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
                        __builtin_cpu_supports("aes");
  const bool has_avx2 = has_sse4 && __builtin_cpu_supports("avx2") &&
                        __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  for (const bool is_runnable : {has_sse4, has_avx2, has_avx512}) {
    if (is_runnable) {
      targets.push_back(static_cast<SimdTarget>(targets.size()));
    }
  }
#endif
  return targets;
}

SimdTarget current_simd_target() { return chosen_simd_target().load(std::memory_order_relaxed); }

void set_simd_target(SimdTarget target) { chosen_simd_target() = target; }

}  // namespace tenspect
