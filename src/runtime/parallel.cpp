#include "runtime/parallel.hpp"

#include <sched.h>

#include <atomic>
#include <exception>
#include <mutex>

#include "runtime/worker_pool.hpp"
#include "tenspect/threads.hpp"

namespace tenspect {
namespace {

/// More could not read any faster, and each holds buffers and a descriptor.
constexpr std::size_t kMostThreads = 128;

std::atomic<std::size_t> chosen_thread_count{0};

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0
             ? static_cast<std::size_t>(CPU_COUNT(&cores))
             : kMostThreads;
}

/// Keeps the exception of the lowest job that threw.
class FirstFailure {
 public:
  /// Runs `job`, unless an earlier one has failed already.
  template <class Job>
  void attempt(std::int64_t number, const Job& job) {
    if (!precedes(number)) {
      try {
        job();
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (number < number_) {
          number_ = number;
          exception_ = std::current_exception();
        }
      }
    }
  }

  [[nodiscard]] bool precedes(std::int64_t number) const { return number_ < number; }

  void rethrow() const {
    if (exception_) {
      std::rethrow_exception(exception_);
    }
  }

 private:
  std::mutex mutex_;
  std::atomic<std::int64_t> number_{std::numeric_limits<std::int64_t>::max()};
  std::exception_ptr exception_;
};

}  // namespace

void set_thread_count(std::size_t count) { chosen_thread_count = count; }

std::size_t thread_count() {
  static const std::size_t cores = usable_cores();
  const std::size_t chosen = chosen_thread_count;
  return std::min(chosen == 0 ? cores : chosen, kMostThreads);
}

std::size_t available_workers() { return is_on_worker() ? 1 : thread_count(); }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& job,
                  std::size_t max_workers) {
  const std::size_t workers =
      std::min({static_cast<std::size_t>(count), max_workers, available_workers()});
  if (workers <= 1) {
    for (std::int64_t number = 0; number < count; ++number) {
      job(number);
    }
    return;
  }
  std::atomic<std::int64_t> next{0};
  FirstFailure failure;
  run_on_workers(workers - 1, [&] {
    for (std::int64_t number = next++; number < count && !failure.precedes(number);
         number = next++) {
      failure.attempt(number, [&] { job(number); });
    }
  });
  failure.rethrow();
}

void parallel_by_cost(std::span<const std::int64_t> costs,
                      const std::function<void(std::size_t)>& job) {
  // Below this, a job has too few tiles to share out.
  constexpr double kLeastSharedCost = 1 << 20;
  double total = 0;
  for (const std::int64_t cost : costs) {
    total += std::abs(static_cast<double>(cost));
  }
  const double threshold =
      std::max(kLeastSharedCost, total / static_cast<double>(16 * available_workers()));
  std::vector<std::size_t> small_jobs;
  std::vector<std::size_t> large_jobs;
  for (std::size_t number = 0; number < costs.size(); ++number) {
    (static_cast<double>(costs[number]) > threshold ? large_jobs : small_jobs).push_back(number);
  }
  FirstFailure failure;
  const auto attempt = [&](std::size_t number) {
    failure.attempt(static_cast<std::int64_t>(number), [&] { job(number); });
  };
  parallel_for(std::ssize(small_jobs), [&](std::int64_t i) { attempt(small_jobs[i]); });
  std::for_each(large_jobs.begin(), large_jobs.end(), attempt);
  failure.rethrow();
}

}  // namespace tenspect
