#include "runtime/parallel.hpp"

#include <atomic>
#include <numeric>

#include "base/fail.hpp"
#include "runtime/scratch.hpp"
#include "support/conditions.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("every job runs once, nested ones too", "[runtime][parallel]") {
  with_threads(GENERATE(1U, 3U, 64U), [] {
    std::vector<std::atomic<int>> runs(1000);
    parallel_for(100, [&](std::int64_t outer) {
      parallel_for(10, [&](std::int64_t inner) { ++runs[outer * 10 + inner]; });
    });
    CHECK(std::count(runs.begin(), runs.end(), 1) == 1000);
  });
}

TEST_CASE("the lowest job's error wins, whatever the thread count", "[runtime][parallel]") {
  with_threads(GENERATE(1U, 3U, 64U), [] {
    const auto job = [](std::int64_t number) {
      if (number >= 40) {
        fail("job {}", number);
      }
    };
    CHECK(error_of([&] { parallel_for(1000, job); }) == "job 40");
    std::vector<std::int64_t> costs(100, 1);
    costs[40] = 1 << 30;  // Runs after all the small ones.
    CHECK(error_of([&] { parallel_by_cost(costs, job); }) == "job 40");
  });
}

TEST_CASE("results fold in order across waves", "[runtime][parallel]") {
  with_threads(8, [] {
    std::vector<std::int64_t> expected(100);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<std::int64_t> folded;
    map_then_fold(
        100, [](std::int64_t number) { return number; },
        [&](std::int64_t number) { folded.push_back(number); }, kAllWorkers, 7);
    CHECK(folded == expected);
  });
}

TEST_CASE("workers that want more memory than the budget all finish", "[runtime][parallel]") {
  with_threads(16, [] {
    std::atomic<int> distinct_pairs{0};
    parallel_for(32, [&](std::int64_t /*number*/) {
      const Scratch first(40 << 20);
      const Scratch second(3 << 20);
      distinct_pairs += first.data() != second.data() ? 1 : 0;
    });
    CHECK(distinct_pairs == 32);
  });
}

}  // namespace tenspect::test
