#include "runtime/parallel.hpp"

#include <atomic>
#include <cmath>
#include <exception>
#include <mutex>

#include "runtime/progress.hpp"
#include "runtime/worker_pool.hpp"
#include "tenspect/threads.hpp"

namespace tenspect {
namespace {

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

std::size_t available_workers() { return is_on_worker() ? 1 : thread_count(); }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& job,
                  std::size_t max_workers) {
  throw_if_cancelled();
  const std::size_t workers =
      count <= 1 ? 1
                 : std::min({static_cast<std::size_t>(count), max_workers, available_workers()});
  std::atomic<std::int64_t> next{0};
  FirstFailure failure;
  const auto take_jobs = [&] {
    for (std::int64_t number = next++; number < count && !failure.precedes(number);
         number = next++) {
      failure.attempt(number, [&] {
        job(number);
        // After the job, which may have taken a cancellation for an error of its own.
        throw_if_cancelled();
      });
    }
  };
  if (workers <= 1) {
    take_jobs();
  } else {
    Context* const context = current_context();
    run_on_workers(workers - 1, [&] { context ? context->run(take_jobs) : take_jobs(); });
  }
  failure.rethrow();
}

void parallel_by_cost(std::span<const std::int64_t> costs,
                      const std::function<void(std::size_t)>& job) {
  // Below this, a job has at most four tiles to share out. A job under a sixteenth of a thread's
  // share leaves the others idle for no longer than that.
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
