#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace tenspect {

inline constexpr std::size_t kAllWorkers = std::numeric_limits<std::size_t>::max();

/// Runs `job(0)` to `job(count - 1)` on up to `max_workers` threads, starting them in order.
/// If jobs throw, the exception of the lowest one is rethrown, whatever the thread count.
/// Inside another parallel job it runs on the calling thread.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& job,
                  std::size_t max_workers = kAllWorkers);

/// How many threads a `parallel_for` called from here could use.
[[nodiscard]] std::size_t available_workers();

/// Runs one job for each entry of `costs`, for jobs that are parallel inside: those with a small
/// share of the total run side by side, and the others one after another on all threads.
/// A negative cost marks a job that cannot use several threads. Throws as `parallel_for`.
void parallel_by_cost(std::span<const std::int64_t> costs,
                      const std::function<void(std::size_t)>& job);

/// Calls `map(i)` in parallel and `fold(result)` in order of `i`, so that a floating-point
/// reduction does not depend on the thread count. Holds `wave` results at a time.
template <class Map, class Fold>
void map_then_fold(std::int64_t count, const Map& map, const Fold& fold,
                   std::size_t max_workers = kAllWorkers, std::int64_t wave = 2048) {
  if (count == 1) {
    fold(map(std::int64_t{0}));
    return;
  }
  std::vector<std::optional<decltype(map(std::int64_t{0}))>> results;
  for (std::int64_t first = 0; first < count; first += wave) {
    results.clear();
    results.resize(static_cast<std::size_t>(std::min(wave, count - first)));
    parallel_for(
        std::ssize(results),
        [&](std::int64_t i) { results[static_cast<std::size_t>(i)].emplace(map(first + i)); },
        max_workers);
    for (auto& result : results) {
      fold(std::move(*result));
    }
  }
}

}  // namespace tenspect
