#pragma once

#include <cstddef>
#include <functional>

namespace tenspect {

/// Calls `task`, which must not throw, on this thread and on up to `helpers` others, and returns
/// when every call has. Threads start on first need; where the system refuses more, fewer take
/// part.
void run_on_workers(std::size_t helpers, const std::function<void()>& task);

/// Whether this thread is inside such a task.
[[nodiscard]] bool is_on_worker();

}  // namespace tenspect
