#include "runtime/progress.hpp"

#include <atomic>

namespace tenspect {
namespace {

std::atomic<std::int64_t> work_done_bytes{0};
std::atomic<std::int64_t> work_expected_bytes{0};

}  // namespace

void expect_work(std::int64_t bytes) {
  work_done_bytes = 0;
  work_expected_bytes = bytes;
}

void finish_work(std::int64_t bytes) {
  work_done_bytes.fetch_add(bytes, std::memory_order_relaxed);
}

Progress current_progress() { return {work_done_bytes, work_expected_bytes}; }

}  // namespace tenspect
