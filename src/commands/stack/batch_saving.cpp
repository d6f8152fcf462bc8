#include "commands/stack/batch_saving.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/format.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// Each holds a descriptor until it is named. A constant, so that what a failure leaves does not
/// depend on the thread count.
constexpr std::size_t kBatchesNamedTogether = 16;
/// Up to this size a batch gets one thread, and others are written beside it.
constexpr std::int64_t kSmallBatchBytes = 8 * kMiB;

/// Names no file until all are written. Counts those that it names in `saved_count`.
void save_together(std::span<const StackedBatch> batches, std::size_t& saved_count) {
  const bool are_small = std::all_of(batches.begin(), batches.end(), [](const StackedBatch& batch) {
    return batch.size_bytes() <= kSmallBatchBytes;
  });
  std::vector<std::optional<OutputFile>> files(batches.size());
  const auto write = [&](std::int64_t i) {
    const StackedBatch& batch = batches[i];
    OutputFile& file = files[i].emplace(batch.path);
    in_context(batch.path, {}, [&] { writer_for(batch.path).write(file, batch.tensors, {}); });
  };
  parallel_for(std::ssize(batches), write, are_small ? kAllWorkers : 1);
  for (std::optional<OutputFile>& file : files) {
    file->commit();
    ++saved_count;
  }
}

}  // namespace

void save_batches(const Stacking& stacking) {
  expect_work(stacking.size_bytes());
  std::size_t saved_count = 0;
  try {
    while (saved_count < stacking.batches.size()) {
      const auto rest = std::span(stacking.batches).subspan(saved_count);
      save_together(rest.first(std::min(rest.size(), kBatchesNamedTogether)), saved_count);
    }
  } catch (const Error& error) {
    if (saved_count == 0) {
      throw;
    }
    throw Error(fmt::format("{}; only the batches up to {} were written", error.message(),
                            stacking.batches[saved_count - 1].path),
                error.file(), error.name());
  }
}

}  // namespace tenspect
