#pragma once

#include <cstddef>

namespace tenspect {

/// Sets how many threads later calls may use; 0 means the cores that the process may use, which
/// is the default. No result depends on it.
void set_thread_count(std::size_t count);

[[nodiscard]] std::size_t thread_count();

}  // namespace tenspect
