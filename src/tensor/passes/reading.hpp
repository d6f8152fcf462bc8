#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "io/read_plan.hpp"
#include "layout/tiling.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

// Values are read as unpacked elements (see layout/dtype_table.hpp); kernels/decode.hpp turns them
// into numbers. Everything here throws `Error` if a tensor has an `unreadable_reason`.

/// Writes the elements of `box` to `out`, row-major and with no gaps, on this thread.
void read_box(const Tensor& tensor, const Box& box, std::byte* out);

/// Adds to `plan` what reading `box` would fetch. These three never read or throw for a tensor that
/// cannot be read, and cost nothing unless a remote file is open.
void prefetch_box(const Tensor& tensor, const Box& box, ReadPlan& plan);
/// The same for all of a tensor.
void prefetch(const Tensor& tensor, ReadPlan& plan);
/// For two tensors that are read side by side. Their shapes may differ.
void prefetch(const Tensor& first, const Tensor& second, ReadPlan& plan);

/// A plan to hold over a pass that does not use `plan_pass`.
template <class... Tensors>
[[nodiscard]] ReadPlan plan_reads(const Tensors&... tensors) {
  ReadPlan plan;
  prefetch(tensors..., plan);
  return plan;
}

/// How to visit tensors of one shape together, with `parallel_for` or `map_then_fold`.
struct Pass {
  /// Cache-sized where the layouts agree, and up to 8 MiB for each tensor where they do not.
  /// On a device, one large copy each. It never depends on the thread count.
  Tiling tiling;
  /// Keeps the boxes in flight within the memory budget; 1 for a sequential source.
  std::size_t max_workers;
  /// Fetches remote tensors ahead, for as long as the pass is kept.
  ReadPlan reads;
};

/// The most threads that a pass over `tensor` should use.
[[nodiscard]] std::size_t most_readers(const Tensor& tensor);

[[nodiscard]] Pass plan_pass(const Tensor& tensor);
[[nodiscard]] Pass plan_pass(const Tensor& first, const Tensor& second);

/// Writes all the elements to `out`, row-major and with no gaps, on all threads.
void read_whole(const Tensor& tensor, std::byte* out);

/// The tensor's entry for `parallel_by_cost`.
[[nodiscard]] std::int64_t pass_cost(const Tensor& tensor);

/// `parallel_by_cost` for jobs that read tensors, which `announce` adds to a plan. If any is
/// remote, the jobs run in their order, with the plan ahead of them.
void parallel_passes(std::span<const std::int64_t> costs,
                     const std::function<void(std::size_t, ReadPlan&)>& announce,
                     const std::function<void(std::size_t)>& job);

/// A view of the same values in the order that is cheapest to read, under any shape: for passes
/// that need no indices.
[[nodiscard]] Tensor in_storage_order(const Tensor& tensor);

/// Calls `consume` on this thread with successive runs of elements, in row-major order.
void read_in_order(const Tensor& tensor,
                   const std::function<void(std::span<const std::byte>)>& consume);

/// Gives the position of the first hit among the elements that it is handed, from any thread.
using RunSearch = std::function<std::optional<std::size_t>(std::span<const std::byte>)>;

/// The first hit in row-major order.
[[nodiscard]] std::optional<Index> find_first(const Tensor& tensor, const RunSearch& search);

enum class NonFinite : std::uint8_t { Either, NaN, Infinity };

/// The first such value in row-major order.
[[nodiscard]] std::optional<Index> find_first_non_finite(const Tensor& tensor,
                                                         NonFinite wanted = NonFinite::Either);

}  // namespace tenspect
