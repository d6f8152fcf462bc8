#pragma once

#include <cstdint>
#include <memory>

#include "tenspect/context.hpp"

namespace tenspect {

// What long passes tell and ask their thread's `Context`. Without one, these do nothing.

/// Null outside `Context::run`. The threads of a `parallel_for` share their caller's.
[[nodiscard]] Context* current_context() noexcept;

/// Starts a stage. Called by the code that knows the size of all of it.
void expect_work(std::int64_t amount, WorkUnit unit = WorkUnit::Bytes);
/// For a pass that may be a whole call, or part of a stage that is under way.
void expect_work_if_idle(std::int64_t bytes);
/// Bytes count as `Tensor::size_bytes` does. Work in another unit than the stage's is not counted.
void finish_work(std::int64_t amount, WorkUnit unit = WorkUnit::Bytes);

void count_transfer(const Transfer& transfer);
/// Where the context keeps what it knows of servers; null without one. The caller guards it.
[[nodiscard]] std::shared_ptr<void>* remote_state_of_context() noexcept;

void throw_if_cancelled();

}  // namespace tenspect
