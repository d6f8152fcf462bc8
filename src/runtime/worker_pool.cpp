#include "runtime/worker_pool.hpp"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <vector>

namespace tenspect {
namespace {

/// The default of 8 MiB would use half of a 1 GiB address space on 64 threads.
constexpr std::size_t kWorkerStackBytes = 512 << 10;

thread_local bool inside_task = false;

void run_as_task(const std::function<void()>& task) {
  inside_task = true;
  task();
  inside_task = false;
}

/// Grows to the sum of what its callers ask for, so that none waits for another.
class WorkerPool {
 public:
  void run(std::size_t helpers, const std::function<void()>& work) {
    Task task{&work, helpers};
    std::unique_lock lock(mutex_);
    wanted_count_ += helpers;
    while (thread_count_ < wanted_count_ && start_thread()) {
      ++thread_count_;
    }
    open_tasks_.push_back(&task);
    lock.unlock();
    task_posted_.notify_all();
    run_as_task(work);
    lock.lock();
    std::erase(open_tasks_, &task);
    helper_done_.wait(lock, [&] { return task.busy_count == 0; });
    wanted_count_ -= helpers;
  }

 private:
  struct Task {
    const std::function<void()>* work;
    std::size_t open_places;
    std::size_t busy_count = 0;
  };

  bool start_thread() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread{};
    const auto entry = [](void* pool) -> void* { static_cast<WorkerPool*>(pool)->serve(); };
    const bool started = pthread_create(&thread, &attributes, entry, this) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      task_posted_.wait(lock, [this] { return !open_tasks_.empty(); });
      Task& task = *open_tasks_.front();
      if (--task.open_places == 0) {
        std::erase(open_tasks_, &task);
      }
      ++task.busy_count;
      lock.unlock();
      run_as_task(*task.work);
      lock.lock();
      std::erase(open_tasks_, &task);  // Its work returns only when none is left to take.
      if (--task.busy_count == 0) {
        helper_done_.notify_all();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable helper_done_;
  std::vector<Task*> open_tasks_;
  std::size_t thread_count_ = 0;
  std::size_t wanted_count_ = 0;
};

}  // namespace

void run_on_workers(std::size_t helpers, const std::function<void()>& task) {
  // Never destroyed, since its threads wait on it until the process ends.
  static WorkerPool* pool = [] {
    // A forked child, such as a data loader's, has none of them, so it starts its own.
    pthread_atfork(nullptr, nullptr, [] { pool = new WorkerPool; });
    return new WorkerPool;
  }();
  pool->run(helpers, task);
}

bool is_on_worker() { return inside_task; }

}  // namespace tenspect
