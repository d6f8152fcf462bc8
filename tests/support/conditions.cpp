#include "support/conditions.hpp"

#include "kernels/simd_target.hpp"
#include "support/test.hpp"
#include "tenspect/threads.hpp"

namespace tenspect::test {
namespace {

struct DefaultConditionsOnExit {
  ~DefaultConditionsOnExit() { restore(); }
  void (*restore)();
};

}  // namespace

void on_every_simd_target(const std::function<void()>& work) {
  const DefaultConditionsOnExit guard{[] { set_simd_target(runnable_simd_targets().back()); }};
  for (const SimdTarget target : runnable_simd_targets()) {
    INFO("SIMD target " << name_of(target));
    set_simd_target(target);
    work();
  }
}

void with_threads(std::size_t count, const std::function<void()>& work) {
  const DefaultConditionsOnExit guard{[] { set_thread_count(0); }};
  INFO(count << " threads");
  set_thread_count(count);
  work();
}

bool can_cap_address_space() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#elif defined(__has_feature)
  return !(__has_feature(address_sanitizer) || __has_feature(thread_sanitizer));
#else
  return true;
#endif
}

}  // namespace tenspect::test
