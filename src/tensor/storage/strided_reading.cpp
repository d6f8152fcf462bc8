#include "tensor/storage/strided_reading.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/limits.hpp"
#include "kernels/copy_plan.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/tiling.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

struct ReadCosts {
  /// A read costs about as much as copying this many more bytes.
  std::int64_t overhead_bytes;
  /// How much is read before it is rearranged.
  std::int64_t piece_bytes;
  /// The length of run that a read deserves, where the destination's has 1.
  std::int64_t run_weight;
};

/// A system call takes about 0.3 µs. Pieces stay in the second-level cache, and the destination
/// needs only a few whole cache lines.
constexpr ReadCosts kFileReadCosts{2 * kKiB, 512 * kKiB, 32};
constexpr ReadCosts kDeviceReadCosts{256 * kKiB, kDeviceCopyBytes, kDeviceCopyBytes};

/// How a piece of a view is brought into a buffer: as equal spans of the storage, side by side.
struct Staging {
  std::int64_t span_elements = 1;
  /// From the storage position of each span to its place in the buffer.
  std::vector<LoopAxis> spans;
  /// Of the piece's elements in the buffer.
  Strides strides;
  std::int64_t buffer_elements = 1;
};

Staging plan_staging(const Shape& extent, const Strides& strides, std::int64_t width,
                     const ReadCosts& costs) {
  Staging staging;
  staging.strides = strides;
  const std::vector<std::size_t> axes = axes_by_stride(strides);
  auto axis = axes.rbegin();
  for (; axis != axes.rend(); ++axis) {
    const std::int64_t step = std::abs(strides[*axis]);
    if (extent[*axis] > 1 && step - staging.span_elements > costs.overhead_bytes / width) {
      break;
    }
    staging.span_elements += (extent[*axis] - 1) * step;
  }
  staging.buffer_elements = staging.span_elements;
  if (axis != axes.rend() && staging.span_elements * width % 512 == 0) {
    staging.buffer_elements += 64 / width;  // Keeps the spans out of each other's cache sets.
  }
  for (; axis != axes.rend(); ++axis) {
    staging.spans.push_back({extent[*axis], std::abs(strides[*axis]), staging.buffer_elements});
    staging.strides[*axis] =
        strides[*axis] < 0 ? -staging.buffer_elements : staging.buffer_elements;
    staging.buffer_elements *= extent[*axis];
  }
  std::reverse(staging.spans.begin(), staging.spans.end());
  return staging;
}

Tiling plan_pieces(const Layout& view, const Layout& dense, std::int64_t width,
                   const ReadCosts& costs) {
  const std::array<TileOperand, 2> sides{
      {{view.strides(), costs.run_weight}, {dense.strides(), 1}}};
  for (std::int64_t elements = costs.piece_bytes / width;; elements /= 2) {
    Shape piece = balanced_tiling(view.shape(), sides, elements).tile();
    // A power of two fills whole cache lines of the destination.
    if (piece.back() < view.shape().back()) {
      piece.back() = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(piece.back()));
    }
    if (plan_staging(piece, view.strides(), width, costs).buffer_elements <=
        2 * costs.piece_bytes / width) {
      return {view.shape(), std::move(piece)};
    }
  }
}

}  // namespace

void gather_runs(const RunReader& read, Access access, std::size_t width_bytes, const Layout& view,
                 std::byte* out) {
  if (view.is_contiguous()) {
    read(view.offset(), view.element_count(), out);
    return;
  }
  const auto width = static_cast<std::int64_t>(width_bytes);
  const ReadCosts& costs = access == Access::Device ? kDeviceReadCosts : kFileReadCosts;
  const Layout fused = fuse_axes(view);
  const Layout dense = Layout::contiguous(fused.shape());
  std::vector<LoopAxis> loops = plan_loops(fused, dense);
  if (const std::int64_t run = take_shared_run(loops); run * width >= 2 * costs.overhead_bytes) {
    for_each_position(loops, fused.offset(), 0, [&](std::int64_t from, std::int64_t to) {
      read(from, run, out + to * width);
    });
    return;
  }
  const Tiling pieces = plan_pieces(fused, dense, width, costs);
  for (std::int64_t number = 0; number < pieces.size(); ++number) {
    const Box box = pieces[number];
    const Layout piece = restricted(fused, box);
    Staging staging = plan_staging(box.extent, piece.strides(), width, costs);
    const Scratch buffer(static_cast<std::size_t>(staging.buffer_elements * width));
    for_each_position(staging.spans, piece.storage_begin(), 0,
                      [&](std::int64_t from, std::int64_t to) {
                        read(from, staging.span_elements, buffer.data() + to * width);
                      });
    copy_strided(width_bytes, buffer.data(),
                 Layout::strided(box.extent, std::move(staging.strides)), out,
                 restricted(dense, box));
  }
}

void for_each_span(const Layout& view, std::int64_t most_gap,
                   const std::function<void(std::int64_t first, std::int64_t count)>& visit) {
  const Staging staging = plan_staging(view.shape(), view.strides(), 1, {most_gap});
  for_each_position(
      staging.spans, view.storage_begin(), 0,
      [&](std::int64_t from, std::int64_t /*to*/) { visit(from, staging.span_elements); });
}

}  // namespace tenspect
