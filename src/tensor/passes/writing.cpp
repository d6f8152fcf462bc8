#include "tensor/passes/writing.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "kernels/copy_plan.hpp"
#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/lazy_copy.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// For a copy whose reads and writes run the same way.
constexpr std::int64_t kStraightBlockBytes = 1 * kMiB;
/// For one whose reads and writes cross, where only a large block makes both long.
constexpr std::int64_t kCrossedBlockBytes = 24 * kMiB;
constexpr std::int64_t kLargestCrossedBlockBytes = 96 * kMiB;
constexpr std::size_t kCrossedWorkers = 2;
constexpr std::int64_t kGoodWriteBytes = 64 * kKiB;
/// A write costs several times what a read does.
constexpr std::int64_t kWriteWeight = 8;
/// A read's fixed cost is that of copying about this much.
constexpr std::int64_t kLeastReadBytes = 2 * kKiB;
/// The page cache takes its memory in runs as long as the writes. A virtual machine must often get
/// long runs back from its host, which made a transpose three times as slow at 128 KiB.
constexpr std::int64_t kWritePieceBytes = 32 * kKiB;

/// A block's pages must be cleared before their first use, which about ten blocks repay. Computed
/// values, such as a stack of many items, need the memory for other things.
std::int64_t crossed_block_bytes(const Tensor& tensor) {
  if (saved_bytes_of(tensor) == nullptr) {
    return kCrossedBlockBytes;
  }
  return std::clamp(tensor.size_bytes() / 10, kCrossedBlockBytes, kLargestCrossedBlockBytes);
}

/// Blocks of whole rows fill the file in order, each page once, at the price of shorter reads.
Tiling crossed_tiling(const Tensor& tensor, const std::array<TileOperand, 2>& sides,
                      std::int64_t width) {
  const auto& [source, output] = sides;
  const std::int64_t block_elements = crossed_block_bytes(tensor) / width;
  Tiling balanced = balanced_tiling(tensor.shape(), sides, block_elements);
  Tiling rows = row_major_tiling(tensor.shape(), block_elements);
  const bool are_rows_better =
      run_length(balanced.tile(), output.strides) * width < kGoodWriteBytes &&
      run_length(rows.tile(), source.strides) * width >= kLeastReadBytes;
  return are_rows_better ? std::move(rows) : std::move(balanced);
}

Pass plan_blocks(const Tensor& tensor, const Layout& dense, std::int64_t width) {
  const Storage& storage = readable_storage(tensor);
  if (storage.access() == Access::Device) {
    return plan_pass(tensor);
  }
  const auto writes_well = [&](const Tiling& tiles) {
    return run_length(tiles.tile(), dense.strides()) >= kGoodWriteBytes / width;
  };
  if (std::optional<Pass> pass = plan_chunk_pass(std::array{&tensor}, writes_well)) {
    return std::move(*pass);
  }
  const std::array<TileOperand, 2> sides{
      {{storage.access_strides(tensor.layout()), 1}, {dense.strides(), kWriteWeight}}};
  Pass pass{balanced_tiling(tensor.shape(), sides, kStraightBlockBytes / width), kAllWorkers};
  const auto has_long_runs = [&](const TileOperand& side) {
    return run_length(pass.tiling.tile(), side.strides) >=
           std::min(run_length(tensor.shape(), side.strides),
                    kGoodWriteBytes * side.weight / kWriteWeight / width);
  };
  if (pass.tiling.size() > 1 && !std::all_of(sides.begin(), sides.end(), has_long_runs)) {
    pass = {crossed_tiling(tensor, sides, width), kCrossedWorkers};
  }
  pass.max_workers = storage.access() == Access::Sequential ? 1 : pass.max_workers;
  return pass;
}

void write_run(const OutputFile& file, std::int64_t offset_bytes, std::span<const std::byte> run) {
  if (std::ssize(run) <= kStraightBlockBytes) {
    file.write_at(offset_bytes, run);
    return;
  }
  while (!run.empty()) {
    const std::int64_t size_bytes =
        std::min(std::ssize(run), kWritePieceBytes - offset_bytes % kWritePieceBytes);
    file.write_at(offset_bytes, run.first(size_bytes));
    offset_bytes += size_bytes;
    run = run.subspan(size_bytes);
  }
}

void write_by_blocks(const OutputFile& file, std::int64_t offset_bytes, const Tensor& tensor) {
  const auto width = static_cast<std::int64_t>(unpacked_width(tensor.dtype()));
  const Layout dense = Layout::contiguous(tensor.shape());
  const Pass pass = plan_blocks(tensor, dense, width);
  const ReadPlan reads = plan_reads(tensor);
  // The kernel admits one writer to a file. With turns, one worker reads while another writes.
  // A small block is written in less time than it takes to wake a worker, so it takes no turn.
  std::mutex writer;
  const auto write_block = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    const Scratch block(static_cast<std::size_t>(box.element_count() * width));
    read_box(tensor, box, block.data());
    const Layout place = restricted(dense, box);
    std::vector<LoopAxis> loops = plan_loops(Layout::contiguous(box.extent), place);
    const std::int64_t run_bytes = take_shared_run(loops) * width;
    std::unique_lock turn(writer, std::defer_lock);
    if (std::ssize(block.bytes()) > kStraightBlockBytes) {
      turn.lock();
    }
    for_each_position(loops, 0, place.offset(), [&](std::int64_t from, std::int64_t to) {
      write_run(file, offset_bytes + to * width, block.bytes().subspan(from * width, run_bytes));
    });
    finish_work(std::ssize(block.bytes()));
  };
  parallel_for(pass.tiling.size(), write_block, pass.max_workers);
}

void write_tensor(const OutputFile& file, std::int64_t offset_bytes, const Tensor& tensor) {
  if (!is_packed(tensor.dtype())) {
    write_by_blocks(file, offset_bytes, with_copies_folded(tensor));
    return;
  }
  stream_packed(tensor, [&](std::span<const std::byte> bytes) {
    file.write_at(offset_bytes, bytes);
    offset_bytes += std::ssize(bytes);
  });
}

}  // namespace

void append_packed(OutputFile& file, std::span<const NamedTensors::Entry* const> tensors) {
  std::vector<std::int64_t> offsets_bytes;
  std::vector<std::int64_t> costs;
  std::int64_t total_bytes = 0;
  for (const NamedTensors::Entry* entry : tensors) {
    offsets_bytes.push_back(total_bytes);
    costs.push_back(pass_cost(entry->tensor));
    total_bytes = checked_add(total_bytes, entry->tensor.size_bytes());
  }
  expect_work_if_idle(total_bytes);
  const std::int64_t start_bytes = file.claim(total_bytes);
  const auto announce = [&](std::size_t number, ReadPlan& plan) {
    prefetch(tensors[number]->tensor, plan);
  };
  parallel_passes(costs, announce, [&](std::size_t number) {
    const NamedTensors::Entry& entry = *tensors[number];
    in_context(entry.tensor.provenance().file, entry.id,
               [&] { write_tensor(file, start_bytes + offsets_bytes[number], entry.tensor); });
  });
}

void stream_packed(const Tensor& tensor,
                   const std::function<void(std::span<const std::byte>)>& consume) {
  const DTypeInfo& info = info_of(tensor.dtype());
  expect_work_if_idle(tensor.size_bytes());
  const auto hand_over = [&](std::span<const std::byte> bytes) {
    consume(bytes);
    finish_work(std::ssize(bytes));
  };
  if (!is_packed(info.dtype)) {
    read_in_order(tensor, hand_over);
    return;
  }
  if (info.block_bytes > 1) {
    fail(ErrorKind::Unsupported, Hint{"add {}", {{"cast", "float32"}}}, "{} cannot be written",
         info.name);
  }
  // A run may end in the middle of a byte, so its last elements wait for the next.
  std::vector<std::byte> waiting;
  const auto pack_first = [&](std::int64_t count) {
    const Scratch packed(static_cast<std::size_t>(packed_bytes(info.dtype, count)));
    pack_bits(info.dtype, std::span(waiting).first(count), packed.data());
    hand_over(packed.bytes());
    waiting.erase(waiting.begin(), waiting.begin() + count);
  };
  read_in_order(tensor, [&](std::span<const std::byte> elements) {
    waiting.insert(waiting.end(), elements.begin(), elements.end());
    pack_first(std::ssize(waiting) - std::ssize(waiting) % info.block_elements);
  });
  pack_first(std::ssize(waiting));
}

void stream_packed_or_blocks(const Tensor& tensor,
                             const std::function<void(std::span<const std::byte>)>& consume) {
  const Storage& storage = readable_storage(tensor);
  const DTypeInfo& info = info_of(tensor.dtype());
  if (kind_of(info.dtype) != DTypeKind::Quantised) {
    stream_packed(tensor, consume);
    return;
  }
  const Layout& layout = tensor.layout();
  if (!layout.is_contiguous() || layout.offset() % info.block_elements != 0 ||
      layout.element_count() % info.block_elements != 0) {
    fail(ErrorKind::Unsupported, Hint{"add {}", {{"cast", "float32"}}},
         "the view breaks {} blocks apart", info.name);
  }
  const ReadPlan reads = plan_reads(tensor);
  const Tiling runs({layout.element_count() / info.block_elements},
                    {kDeviceCopyBytes / info.block_bytes});
  for (std::int64_t number = 0; number < runs.size(); ++number) {
    throw_if_cancelled();
    const Box run = runs[number];
    const Scratch blocks(static_cast<std::size_t>(run.extent[0] * info.block_bytes));
    storage.read_blocks(layout.offset() / info.block_elements + run.start[0], blocks.bytes());
    consume(blocks.bytes());
  }
}

}  // namespace tenspect
