#include "tensor/passes/reading.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "kernels/moments.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/part.hpp"
#include "tensor/passes/chunk_tiling.hpp"
#include "tensor/storage/lazy_copy.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// All the tiles of one step of a pass fit the second-level cache together.
constexpr std::int64_t kCacheTileBytes = 256 * kKiB;
/// A square of float32 this large has rows of 5.7 KiB, which nears `kGoodReadBytes` on both sides.
constexpr std::int64_t kCrossedTileBytes = 8 * kMiB;
/// All the crossed tiles in flight, whatever the thread count.
constexpr std::int64_t kPassBudgetBytes = 128 * kMiB;
/// Crossed reads in row-major order: a block of a 1 GiB square has 512 rows, so 2 KiB in each read.
constexpr std::int64_t kInOrderBlockBytes = 32 * kMiB;
/// Copies from one buffer take turns, so one thread copies while another computes.
constexpr std::size_t kDeviceReaders = 2;
/// Shorter reads spend more time in the system call than in copying.
constexpr std::int64_t kGoodReadBytes = 8 * kKiB;

/// A pair is announced in slabs of this size, so that a plan stays ahead on both sides.
constexpr std::int64_t kAnnouncedSlabBytes = kMiB;
/// Up to this size, a job has too few tiles to be worth more than one thread.
constexpr std::int64_t kSideBySideJobBytes = kMiB;

Strides access_strides_of(const Tensor& tensor) {
  return readable_storage(tensor).access_strides(tensor.layout());
}

Access access_of(const Tensor& tensor) {
  return tensor.handle().is_existing() ? tensor.handle().get()->access() : Access::Random;
}

/// A device's runs come before any other side's.
TileOperand tile_operand_of(const Tensor& tensor, std::int64_t weight) {
  return {access_strides_of(tensor),
          access_of(tensor) == Access::Device ? kDeviceCopyBytes : weight};
}

std::int64_t tile_bytes_for(const Tensor& tensor, std::int64_t usual_bytes) {
  return access_of(tensor) == Access::Device ? kDeviceCopyBytes : usual_bytes;
}

std::int64_t width_of(const Tensor& tensor) {
  return static_cast<std::int64_t>(unpacked_width(tensor.dtype()));
}

bool reads_well(const Tiling& tiling, const Tensor& tensor, const Strides& strides) {
  return tiling.size() <= 1 ||
         run_length(tiling.tile(), strides) >=
             std::min(run_length(tensor.shape(), strides), kGoodReadBytes / width_of(tensor));
}

Pass plan_pass_over(std::span<const Tensor* const> tensors) {
  std::vector<TileOperand> operands;
  std::int64_t widest = 1;
  std::int64_t tile_bytes = 0;
  std::size_t max_workers = kAllWorkers;
  for (const Tensor* tensor : tensors) {
    operands.push_back(tile_operand_of(*tensor, 1));
    widest = std::max(widest, width_of(*tensor));
    tile_bytes =
        std::max(tile_bytes, tile_bytes_for(*tensor, kCacheTileBytes / std::ssize(tensors)));
    max_workers = std::min(max_workers, most_readers(*tensor));
  }
  const Shape& shape = tensors[0]->shape();
  const auto suits_all = [&](const Tiling& tiles) {
    for (std::size_t side = 0; side < tensors.size(); ++side) {
      if (!chunk_grid_of(*tensors[side]) &&
          !reads_well(tiles, *tensors[side], operands[side].strides)) {
        return false;
      }
    }
    return true;
  };
  if (std::optional<Pass> pass = plan_chunk_pass(tensors, suits_all)) {
    return std::move(*pass);
  }
  Tiling tiling = balanced_tiling(shape, operands, tile_bytes / widest);
  if (!suits_all(tiling)) {
    return {balanced_tiling(shape, operands, kCrossedTileBytes / widest),
            std::min(max_workers, kPassBudgetBytes / kCrossedTileBytes / tensors.size())};
  }
  return {std::move(tiling), max_workers};
}

/// Reads a large box in tiles that suit its storage, on all threads.
void read_box_in_parallel(const Tensor& tensor, const Box& box, std::byte* out) {
  const std::size_t width = unpacked_width(tensor.dtype());
  const Tensor part = part_of(tensor, box);
  const Layout dense = Layout::contiguous(box.extent);
  const std::array<TileOperand, 2> sides{{tile_operand_of(part, 32), {dense.strides(), 1}}};
  const std::optional<Pass> by_chunks = plan_chunk_pass(std::array{&part});
  const Tiling tiles =
      by_chunks ? by_chunks->tiling
                : balanced_tiling(box.extent, sides,
                                  tile_bytes_for(tensor, 4 * kCacheTileBytes) / width_of(tensor));
  parallel_for(
      tiles.size(),
      [&](std::int64_t number) {
        const Box tile = tiles[number];
        const Scratch elements(static_cast<std::size_t>(tile.element_count()) * width);
        read_box(part, tile, elements.data());
        copy_strided(width, elements.data(), Layout::contiguous(tile.extent), out,
                     restricted(dense, tile));
      },
      by_chunks ? by_chunks->max_workers : most_readers(tensor));
}

/// A device's tensor as the same view of a temporary file, copied there in the device's own order.
Tensor staged_on_host(const Tensor& tensor) {
  const std::vector<std::size_t> order = axes_by_stride(access_strides_of(tensor));
  const Layout stored = tensor.layout().permuted(order);
  const Layout dense = Layout::contiguous(stored.shape());
  Strides strides(tensor.rank());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    strides[order[axis]] = dense.strides()[axis];
  }
  return {tensor.dtype(), Layout(tensor.shape(), std::move(strides), 0),
          Existing{spooled_elements(tensor.with_layout(stored))}};
}

}  // namespace

std::size_t most_readers(const Tensor& tensor) {
  const Access access = access_of(tensor);
  return access == Access::Sequential ? 1 : access == Access::Device ? kDeviceReaders : kAllWorkers;
}

void read_whole(const Tensor& tensor, std::byte* out) {
  const Tensor folded = with_copies_folded(tensor);
  const ReadPlan reads = plan_reads(folded);
  read_box_in_parallel(folded, {Index(folded.rank()), folded.shape()}, out);
}

void read_box(const Tensor& tensor, const Box& box, std::byte* out) {
  throw_if_cancelled();
  const Storage& storage = readable_storage(tensor);
  if (box.element_count() > 0) {
    storage.gather(restricted(tensor.layout(), box), out);
  }
}

void prefetch_box(const Tensor& tensor, const Box& box, ReadPlan& plan) {
  if (ReadPlan::is_useful() && tensor.handle().is_existing() && box.element_count() > 0) {
    tensor.handle().get()->prefetch(restricted(tensor.layout(), box), plan);
  }
}

void prefetch(const Tensor& tensor, ReadPlan& plan) {
  if (ReadPlan::is_useful()) {
    prefetch_box(tensor, {Index(tensor.rank()), tensor.shape()}, plan);
  }
}

void prefetch(const Tensor& first, const Tensor& second, ReadPlan& plan) {
  if (!ReadPlan::is_useful()) {
    return;
  }
  // A pair that is larger than any file is mostly repeats.
  constexpr std::int64_t kMostSlabs = 1 << 14;
  const std::int64_t slab_elements =
      std::max(kAnnouncedSlabBytes / std::max<std::int64_t>(width_of(first), 1),
               first.element_count() / kMostSlabs);
  if (first.shape() != second.shape() || first.element_count() <= slab_elements) {
    prefetch(first, plan);
    prefetch(second, plan);
    return;
  }
  const Tiling slabs = row_major_tiling(first.shape(), slab_elements);
  for (std::int64_t number = 0; number < slabs.size(); ++number) {
    prefetch_box(first, slabs[number], plan);
    prefetch_box(second, slabs[number], plan);
  }
}

Pass plan_pass(const Tensor& tensor) {
  Pass pass = plan_pass_over(std::array{&tensor});
  pass.reads = plan_reads(tensor);
  return pass;
}

Pass plan_pass(const Tensor& first, const Tensor& second) {
  Pass pass = plan_pass_over(std::array{&first, &second});
  pass.reads = plan_reads(first, second);
  return pass;
}

void parallel_passes(std::span<const std::int64_t> costs,
                     const std::function<void(std::size_t, ReadPlan&)>& announce,
                     const std::function<void(std::size_t)>& job) {
  ReadPlan plan;
  for (std::size_t number = 0; number < costs.size() && ReadPlan::is_useful(); ++number) {
    announce(number, plan);
  }
  if (plan.is_empty()) {
    parallel_by_cost(costs, job);
    return;
  }
  // Large jobs side by side would each need a window of their own.
  const auto is_large = [](std::int64_t cost) { return std::abs(cost) > kSideBySideJobBytes; };
  for (auto first = costs.begin(); first != costs.end();) {
    const auto end = is_large(*first) ? first + 1 : std::find_if(first, costs.end(), is_large);
    parallel_for(end - first,
                 [&](std::int64_t i) { job(static_cast<std::size_t>(first - costs.begin() + i)); });
    first = end;
  }
}

std::int64_t pass_cost(const Tensor& tensor) {
  const std::int64_t cost = std::min(tensor.element_count(), kGiB * kGiB / 16) * width_of(tensor);
  return access_of(tensor) == Access::Sequential ? -cost : cost;
}

Tensor in_storage_order(const Tensor& tensor) {
  if (tensor.element_count() == 0 ||
      (tensor.layout().is_contiguous() && saved_bytes_of(tensor) != nullptr)) {
    return tensor;
  }
  const Tensor folded = with_copies_folded(tensor);
  Layout layout = folded.layout().permuted(axes_by_stride(access_strides_of(folded)));
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides()[axis] < 0) {
      layout = layout.sliced(axis, layout.shape()[axis] - 1, layout.shape()[axis], -1);
    }
  }
  return folded.with_layout(std::move(layout));
}

void read_in_order(const Tensor& tensor,
                   const std::function<void(std::span<const std::byte>)>& consume) {
  Tensor folded = with_copies_folded(tensor);
  const std::int64_t width = width_of(folded);
  const ReadPlan reads = plan_reads(folded);
  Tiling tiling = row_major_tiling(folded.shape(), tile_bytes_for(folded, kCacheTileBytes) / width);
  const Strides strides = access_strides_of(folded);
  const std::vector<std::size_t> order = axes_by_stride(strides);
  // Each block of a permuted view takes a little from all over a device's buffer.
  const bool is_scattered = access_of(folded) == Access::Device && tiling.size() > 1 &&
                            !std::is_sorted(order.begin(), order.end());
  const std::optional<ChunkGrid> grid = chunk_grid_of(folded);
  const bool is_crossed = grid || is_scattered || !reads_well(tiling, folded, strides);
  if (is_crossed) {
    tiling = grid ? row_major_bands(folded.shape(), *grid, kInOrderBlockBytes / width)
                  : row_major_tiling(folded.shape(), kInOrderBlockBytes / width);
  }
  if (is_scattered && tiling.size() > 1) {
    folded = staged_on_host(folded);
  }
  for (std::int64_t number = 0; number < tiling.size(); ++number) {
    const Box box = tiling[number];
    const Scratch elements(static_cast<std::size_t>(box.element_count() * width));
    (is_crossed ? read_box_in_parallel : read_box)(folded, box, elements.data());
    consume(elements.bytes());
  }
}

std::optional<Index> find_first(const Tensor& tensor, const RunSearch& search) {
  const Pass pass = plan_pass(tensor);
  std::mutex mutex;
  std::optional<Index> first;
  const auto comes_earlier = [&](const Index& index) { return !first || index < *first; };
  const auto search_tile = [&](std::int64_t number) {
    const Box box = pass.tiling[number];
    if (const std::lock_guard lock(mutex); !comes_earlier(box.start)) {
      return;
    }
    const Scratch elements(static_cast<std::size_t>(box.element_count() * width_of(tensor)));
    read_box(tensor, box, elements.data());
    if (const std::optional<std::size_t> position = search(elements.bytes())) {
      Index index = box.index_of(static_cast<std::int64_t>(*position));
      const std::lock_guard lock(mutex);
      first = comes_earlier(index) ? std::move(index) : *first;
    }
  };
  parallel_for(pass.tiling.size(), search_tile, pass.max_workers);
  return first;
}

std::optional<Index> find_first_non_finite(const Tensor& tensor, NonFinite wanted) {
  const DType dtype = tensor.dtype();
  const std::size_t width = unpacked_width(dtype);
  const bool wants_nan = wanted != NonFinite::Infinity;
  const bool wants_infinity = wanted != NonFinite::NaN;
  return find_first(tensor, [&](std::span<const std::byte> elements) -> std::optional<std::size_t> {
    const std::size_t count = elements.size() / width;
    const Moments moments = moments_of(dtype, elements.data(), count);
    if (!(wants_nan && moments.nan_count > 0) && !(wants_infinity && moments.infinity_count > 0)) {
      return std::nullopt;
    }
    const Scratch decoded(count * sizeof(double));
    const std::span<double> values = decoded.as<double>();
    decode(dtype, elements.data(), values);
    const auto is_wanted = [&](double value) {
      return std::isnan(value) ? wants_nan : wants_infinity && std::isinf(value);
    };
    return static_cast<std::size_t>(std::ranges::find_if(values, is_wanted) - values.begin());
  });
}

}  // namespace tenspect
