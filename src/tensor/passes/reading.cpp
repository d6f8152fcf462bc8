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
#include "runtime/scratch.hpp"
#include "tensor/storage/lazy_copy.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// All the tiles of one step of a pass fit the second-level cache together.
constexpr std::int64_t kCacheTileBytes = 256 * kKiB;
constexpr std::int64_t kCrossedTileBytes = 8 * kMiB;
constexpr std::int64_t kPassBudgetBytes = 128 * kMiB;
constexpr std::int64_t kInOrderBlockBytes = 32 * kMiB;
/// Shorter reads spend more time in the system call than in copying.
constexpr std::int64_t kGoodReadBytes = 8 * kKiB;

Strides access_strides_of(const Tensor& tensor) {
  return readable_storage(tensor).access_strides(tensor.layout());
}

bool is_sequential(const Tensor& tensor) {
  return tensor.handle().is_existing() && tensor.handle().get()->access() == Access::Sequential;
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
  bool has_sequential = false;
  for (const Tensor* tensor : tensors) {
    operands.push_back({access_strides_of(*tensor)});
    widest = std::max(widest, width_of(*tensor));
    has_sequential = has_sequential || is_sequential(*tensor);
  }
  const Shape& shape = tensors[0]->shape();
  Tiling tiling = balanced_tiling(shape, operands, kCacheTileBytes / widest / std::ssize(tensors));
  std::size_t max_workers = kAllWorkers;
  for (std::size_t side = 0; side < tensors.size(); ++side) {
    if (!reads_well(tiling, *tensors[side], operands[side].strides)) {
      tiling = balanced_tiling(shape, operands, kCrossedTileBytes / widest);
      max_workers = kPassBudgetBytes / kCrossedTileBytes / tensors.size();
      break;
    }
  }
  return {std::move(tiling), has_sequential ? 1 : max_workers};
}

/// Reads a large box in tiles that suit its storage, on all threads.
void read_box_in_parallel(const Tensor& tensor, const Box& box, std::byte* out) {
  const std::size_t width = unpacked_width(tensor.dtype());
  const Tensor part = tensor.with_layout(restricted(tensor.layout(), box));
  const Layout dense = Layout::contiguous(box.extent);
  const std::array<TileOperand, 2> sides{{{access_strides_of(part), 32}, {dense.strides(), 1}}};
  const Tiling tiles = balanced_tiling(box.extent, sides, 4 * kCacheTileBytes / width_of(tensor));
  parallel_for(
      tiles.size(),
      [&](std::int64_t number) {
        const Box tile = tiles[number];
        const Scratch elements(static_cast<std::size_t>(tile.element_count()) * width);
        read_box(part, tile, elements.data());
        copy_strided(width, elements.data(), Layout::contiguous(tile.extent), out,
                     restricted(dense, tile));
      },
      is_sequential(tensor) ? 1 : kAllWorkers);
}

}  // namespace

void read_box(const Tensor& tensor, const Box& box, std::byte* out) {
  const Storage& storage = readable_storage(tensor);
  if (box.element_count() > 0) {
    storage.gather(restricted(tensor.layout(), box), out);
  }
}

Pass plan_pass(const Tensor& tensor) { return plan_pass_over(std::array{&tensor}); }

Pass plan_pass(const Tensor& first, const Tensor& second) {
  return plan_pass_over(std::array{&first, &second});
}

std::int64_t pass_cost(const Tensor& tensor) {
  const std::int64_t cost = std::min(tensor.element_count(), kGiB * kGiB / 16) * width_of(tensor);
  return is_sequential(tensor) ? -cost : cost;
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
  const Tensor folded = with_copies_folded(tensor);
  const std::int64_t width = width_of(folded);
  Tiling tiling = row_major_tiling(folded.shape(), kCacheTileBytes / width);
  const bool is_crossed = !reads_well(tiling, folded, access_strides_of(folded));
  if (is_crossed) {
    tiling = row_major_tiling(folded.shape(), kInOrderBlockBytes / width);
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

std::optional<Index> find_first_non_finite(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const std::size_t width = unpacked_width(dtype);
  return find_first(tensor, [&](std::span<const std::byte> elements) -> std::optional<std::size_t> {
    const std::size_t count = elements.size() / width;
    if (moments_of(dtype, elements.data(), count).finite_count ==
        static_cast<std::int64_t>(count)) {
      return std::nullopt;
    }
    std::vector<double> values(count);
    decode(dtype, elements.data(), values);
    return std::find_if_not(values.begin(), values.end(),
                            [](double value) { return std::isfinite(value); }) -
           values.begin();
  });
}

}  // namespace tenspect
