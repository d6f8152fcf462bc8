#pragma once

#include <atomic>
#include <cstdint>

namespace tenspect {

/// How far a pass over many files' headers has come, for a progress bar to poll.
struct FileCounter {
  std::atomic<std::int64_t> done{0};
  std::atomic<std::int64_t> expected{0};
};

}  // namespace tenspect
