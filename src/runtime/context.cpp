#include "tenspect/context.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "runtime/cores.hpp"
#include "runtime/progress.hpp"
#include "tenspect/threads.hpp"

namespace tenspect {
namespace {

/// More could not read any faster, and each holds buffers and a descriptor.
constexpr std::size_t kMostThreads = 128;

thread_local Context* context_of_thread = nullptr;
std::atomic<std::size_t> default_thread_count{0};

}  // namespace

/// The library's side of a `Context`.
struct ContextState {
  static std::size_t thread_count(const Context& context) { return context.thread_count_; }

  static void start_stage(Context& context, std::int64_t amount, WorkUnit unit) {
    context.done_ = 0;
    context.unit_ = unit;
    context.expected_ = amount;
  }

  static void advance(Context& context, std::int64_t amount, WorkUnit unit) {
    if (context.unit_.load(std::memory_order_relaxed) == unit) {
      context.done_.fetch_add(amount, std::memory_order_relaxed);
    }
  }

  static void count(Context& context, const Transfer& transfer) {
    context.request_count_ += transfer.requests;
    context.received_bytes_ += transfer.bytes;
  }

  static std::shared_ptr<void>& remote_state(Context& context) { return context.remote_state_; }
};

Context::Scope::Scope(Context* context) noexcept
    : outer_(std::exchange(context_of_thread, context)) {}

Context::Scope::~Scope() { context_of_thread = outer_; }

Context* current_context() noexcept { return context_of_thread; }

void set_thread_count(std::size_t count) { default_thread_count = count; }

std::size_t thread_count() {
  std::size_t count = context_of_thread ? ContextState::thread_count(*context_of_thread) : 0;
  count = count == 0 ? default_thread_count.load() : count;
  return std::min(count == 0 ? usable_cores() : count, kMostThreads);
}

void expect_work(std::int64_t amount, WorkUnit unit) {
  if (context_of_thread != nullptr) {
    ContextState::start_stage(*context_of_thread, amount, unit);
  }
}

void expect_work_if_idle(std::int64_t bytes) {
  if (context_of_thread != nullptr) {
    if (const Progress stage = context_of_thread->progress(); stage.done >= stage.expected) {
      expect_work(bytes);
    }
  }
}

void finish_work(std::int64_t amount, WorkUnit unit) {
  if (context_of_thread != nullptr) {
    ContextState::advance(*context_of_thread, amount, unit);
  }
}

void count_transfer(const Transfer& transfer) {
  if (context_of_thread != nullptr) {
    ContextState::count(*context_of_thread, transfer);
  }
}

std::shared_ptr<void>* remote_state_of_context() noexcept {
  return context_of_thread ? &ContextState::remote_state(*context_of_thread) : nullptr;
}

void throw_if_cancelled() {
  if (context_of_thread != nullptr && context_of_thread->is_cancelled()) {
    fail(ErrorKind::Cancelled, "cancelled");
  }
}

}  // namespace tenspect
