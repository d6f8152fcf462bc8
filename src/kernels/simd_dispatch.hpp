#pragma once

// Included first by each file of Highway kernels. Highway's own dispatch lives in its shared
// library, which takes 5 ms to load, so only its headers are used and the target is chosen here.

// Newer releases add more x86 targets; compiling those that are never chosen would waste time.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR | TENSPECT_BASELINE_TARGETS))
#if defined(__x86_64__)
#define TENSPECT_BASELINE_TARGETS 0
#else
#define TENSPECT_BASELINE_TARGETS (~0LL)
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <array>
#include <cstddef>

#include "kernels/simd_target.hpp"

namespace tenspect {

/// The current target's entry; a target that was not compiled falls back to the one below it.
template <class Function>
[[nodiscard]] Function* choose_kernel(const std::array<Function*, 4>& by_target) {
  auto target = static_cast<std::size_t>(current_simd_target());
  while (by_target[target] == nullptr) {
    --target;
  }
  return by_target[target];
}

}  // namespace tenspect

/// The variant of `function`, which is not overloaded, for the current target.
#define TENSPECT_DISPATCH(function)                                                          \
  ::tenspect::choose_kernel<decltype(HWY_STATIC_DISPATCH(function))>(                        \
      {&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_SSE4(function), HWY_CHOOSE_AVX2(function), \
       HWY_CHOOSE_AVX3(function)})
