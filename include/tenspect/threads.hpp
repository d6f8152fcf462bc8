#pragma once

#include <cstddef>

namespace tenspect {

/// Sets how many threads later calls may use where no `Context` says. The default, 0, means the
/// cores that the process's affinity and its cgroup's quota allow. No result depends on it.
void set_thread_count(std::size_t count);

/// How many threads a call from here may use.
[[nodiscard]] std::size_t thread_count();

}  // namespace tenspect
