#include "runtime/worker_pool.hpp"

#include <pthread.h>

#include <condition_variable>
#include <mutex>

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

class WorkerPool {
 public:
  void run(std::size_t helpers, const std::function<void()>& task) {
    std::unique_lock lock(mutex_);
    if (task_ != nullptr) {
      lock.unlock();
      run_as_task(task);
      return;
    }
    while (thread_count_ < helpers && start_thread()) {
      ++thread_count_;
    }
    task_ = &task;
    open_places_ = helpers;
    lock.unlock();
    task_posted_.notify_all();
    run_as_task(task);
    lock.lock();
    open_places_ = 0;
    helpers_done_.wait(lock, [this] { return busy_count_ == 0; });
    task_ = nullptr;
  }

 private:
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
      task_posted_.wait(lock, [this] { return open_places_ > 0; });
      --open_places_;
      ++busy_count_;
      const std::function<void()>& task = *task_;
      lock.unlock();
      run_as_task(task);
      lock.lock();
      open_places_ = 0;  // A task returns only when no work is left to take.
      if (--busy_count_ == 0) {
        helpers_done_.notify_one();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable helpers_done_;
  const std::function<void()>* task_ = nullptr;
  std::size_t thread_count_ = 0;
  std::size_t open_places_ = 0;
  std::size_t busy_count_ = 0;
};

}  // namespace

void run_on_workers(std::size_t helpers, const std::function<void()>& task) {
  // Never destroyed, since its threads wait on it until the process ends.
  static auto* const pool = new WorkerPool;
  pool->run(helpers, task);
}

bool is_on_worker() { return inside_task; }

}  // namespace tenspect
