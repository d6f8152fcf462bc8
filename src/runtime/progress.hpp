#pragma once

#include <cstdint>

namespace tenspect {

// Counters for the whole process. Long passes add to them, and a progress bar may poll them.

struct Progress {
  std::int64_t done_bytes = 0;
  std::int64_t expected_bytes = 0;
};

/// Called once before a job, by the code that knows the size of all of it.
void expect_work(std::int64_t bytes);
/// Called by writers and by the statistics pass, in units of `Tensor::size_bytes`.
void finish_work(std::int64_t bytes);
[[nodiscard]] Progress current_progress();

}  // namespace tenspect
