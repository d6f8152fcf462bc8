#include "runtime/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "base/checked.hpp"

namespace tenspect {
namespace {

/// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. Without a quota they
/// say "max" and -1.
std::optional<std::size_t> quota_cores_in(const std::string& folder, bool is_version_2) {
  std::int64_t quota_us = 0;
  std::int64_t period_us = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> quota_us >> period_us;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota_us;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) {
    return std::nullopt;
  }
  return divide_rounding_up(quota_us, period_us);
}

}  // namespace

std::optional<std::size_t> cgroup_quota_cores(const std::string& root) {
  std::optional<std::size_t> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "ID:CONTROLLERS:PATH", with no controllers for version 2: see cgroups(7).
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount point, under the host's longer path.
    for (std::size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      if (const auto cores = quota_cores_in(mount + path.substr(0, end), is_version_2)) {
        least = std::min(*cores, least.value_or(*cores));
      }
    }
  }
  return least;
}

std::size_t usable_cores() {
  static const std::size_t count = [] {
    cpu_set_t allowed;
    const std::size_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                                  ? static_cast<std::size_t>(CPU_COUNT(&allowed))
                                  : std::max(1U, std::thread::hardware_concurrency());
    return std::min(cores, cgroup_quota_cores({}).value_or(cores));
  }();
  return count;
}

}  // namespace tenspect
