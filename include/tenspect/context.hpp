#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace tenspect {

enum class WorkUnit : std::uint8_t { Bytes, Files };

/// How far the current stage of a call has come.
struct Progress {
  std::int64_t done = 0;
  /// 0 until the size of the stage is known.
  std::int64_t expected = 0;
  WorkUnit unit = WorkUnit::Bytes;
};

/// What reading URLs has taken so far.
struct Transfer {
  /// Redirects and retries count.
  std::int64_t requests = 0;
  /// Of the answers' bodies.
  std::int64_t bytes = 0;
};

/// The threads, progress and cancellation of one caller, apart from all others in the process:
///
///     Context context(4);
///     const Statistics result = context.run([&] { return statistics(tensor); });
///
/// Any thread may call `cancel`, `progress` and `transfer` meanwhile. A context keeps what servers
/// have told it, so all its calls see one version of each remote file and folder.
class Context {
 public:
  /// 0 threads stands for the default of `set_thread_count`. No result depends on the number.
  explicit Context(std::size_t thread_count = 0) : thread_count_(thread_count) {}

  /// Returns `work()`, whose calls of the library use this context.
  template <class Work>
  decltype(auto) run(Work&& work) {
    const Scope scope(this);
    return std::forward<Work>(work)();
  }

  /// From now on, calls in this context throw an `Error` of kind `Cancelled` at their next block of
  /// values. A file that was being saved does not appear.
  void cancel() noexcept { is_cancelled_ = true; }
  [[nodiscard]] bool is_cancelled() const noexcept { return is_cancelled_; }
  [[nodiscard]] Progress progress() const noexcept { return {done_, expected_, unit_}; }
  [[nodiscard]] Transfer transfer() const noexcept { return {request_count_, received_bytes_}; }

 private:
  friend struct ContextState;

  /// Makes a context the calling thread's own, for as long as it lives.
  class Scope {
   public:
    explicit Scope(Context* context) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Context* outer_;
  };

  std::size_t thread_count_;
  std::atomic<bool> is_cancelled_{false};
  std::atomic<std::int64_t> done_{0};
  std::atomic<std::int64_t> expected_{0};
  std::atomic<WorkUnit> unit_{WorkUnit::Bytes};
  std::atomic<std::int64_t> request_count_{0};
  std::atomic<std::int64_t> received_bytes_{0};
  std::shared_ptr<void> remote_state_;
};

}  // namespace tenspect
