#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace tenspect {

/// The cores that this process's affinity and its cgroup's quota allow; at least 1.
[[nodiscard]] std::size_t usable_cores();

/// The least CPU quota of the process's cgroup and its ancestors, in cores, rounded up; empty if
/// there is none. `root` is put before /proc and /sys.
[[nodiscard]] std::optional<std::size_t> cgroup_quota_cores(const std::string& root);

}  // namespace tenspect
