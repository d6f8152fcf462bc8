#include "tensor/passes/chunk_tiling.hpp"

#include <algorithm>
#include <numeric>

#include "base/limits.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

/// Smaller chunks are taken several at a time, up to the second-level cache.
constexpr std::int64_t kLeastChunkTileBytes = 256 * kKiB;
/// No tile grows past this, though one chunk may be larger.
constexpr std::int64_t kMostChunkTileBytes = 16 * kMiB;
/// All the tiles in flight, with the buffers that their chunks are decoded in.
constexpr std::int64_t kChunkPassBudgetBytes = 48 * kMiB;
/// However large the chunks. The scratch pool holds back workers that would take too much.
constexpr std::size_t kLeastChunkWorkers = 4;

Tiling tiling_on(const Shape& shape, const ChunkGrid& grid) {
  return {shape, grid.extent, grid.phase};
}

std::int64_t cell_elements(const Shape& shape, const ChunkGrid& grid) {
  return element_count_of(tiling_on(shape, grid).tile());
}

/// The cuts that two grids share. An axis on which they are out of step is not cut.
ChunkGrid common_grid(const Shape& shape, ChunkGrid first, const ChunkGrid& second) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t& extent = first.extent[axis];
    const std::int64_t factor = second.extent[axis] / std::gcd(extent, second.extent[axis]);
    const bool is_in_step =
        first.phase[axis] == second.phase[axis] && (factor == 1 || factor <= shape[axis] / extent);
    extent = is_in_step ? extent * factor : shape[axis];
    first.phase[axis] = is_in_step ? first.phase[axis] : 0;
  }
  return first;
}

}  // namespace

std::optional<ChunkGrid> chunk_grid_of(const Tensor& tensor) {
  return tensor.element_count() > 0 && tensor.handle().is_existing()
             ? tensor.handle().get()->chunk_grid(tensor.layout())
             : std::nullopt;
}

std::optional<Pass> plan_chunk_pass(std::span<const Tensor* const> tensors,
                                    const std::function<bool(const Tiling&)>& suffice) {
  const Shape& shape = tensors[0]->shape();
  std::optional<ChunkGrid> grid;
  std::int64_t width = 0;
  std::int64_t decoding_bytes = 0;
  std::size_t max_workers = kAllWorkers;
  for (const Tensor* tensor : tensors) {
    const auto own_width = static_cast<std::int64_t>(unpacked_width(tensor->dtype()));
    width += own_width;
    max_workers = std::min(max_workers, most_readers(*tensor));
    std::optional<ChunkGrid> own = chunk_grid_of(*tensor);
    if (!own) {
      continue;
    }
    const std::int64_t own_elements = cell_elements(shape, *own);
    decoding_bytes = std::max(decoding_bytes, 2 * own_elements * own_width);
    if (!grid) {
      grid = std::move(own);
      continue;
    }
    if (ChunkGrid common = common_grid(shape, *grid, *own);
        cell_elements(shape, common) <= kMostChunkTileBytes / width) {
      grid = std::move(common);
    } else if (own_elements > cell_elements(shape, *grid)) {
      grid = std::move(own);  // The other's smaller chunks wait in the cache.
    }
  }
  if (!grid) {
    return std::nullopt;
  }
  const auto tile_bytes = [&] { return cell_elements(shape, *grid) * width; };
  const auto should_grow = [&] {
    return tile_bytes() < kLeastChunkTileBytes || (2 * tile_bytes() <= kMostChunkTileBytes &&
                                                   suffice && !suffice(tiling_on(shape, *grid)));
  };
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (grid->extent[axis] - grid->phase[axis] < shape[axis] && should_grow()) {
      grid->extent[axis] *= 2;
    }
  }
  const auto affordable =
      static_cast<std::size_t>(kChunkPassBudgetBytes / (tile_bytes() + decoding_bytes));
  return Pass{tiling_on(shape, *grid),
              std::min(max_workers, std::max(affordable, kLeastChunkWorkers))};
}

Tiling row_major_bands(const Shape& shape, const ChunkGrid& grid, std::int64_t max_elements) {
  Shape tile = row_major_tiling(shape, max_elements).tile();
  Index phase(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (tile[axis] < shape[axis] && tile[axis] >= grid.extent[axis]) {
      tile[axis] -= tile[axis] % grid.extent[axis];
      phase[axis] = grid.phase[axis];
    }
  }
  return {shape, std::move(tile), std::move(phase)};
}

}  // namespace tenspect
