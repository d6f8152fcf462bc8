#include "tensor/storage/chunked_storage.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/limits.hpp"
#include "kernels/strided_copy.hpp"
#include "layout/composition.hpp"
#include "layout/shape.hpp"
#include "runtime/progress.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/chunk_cache.hpp"
#include "tensor/storage/computed_storage.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

/// A view whose axis runs over several of the storage's is cut at whole bands of chunks. Past this
/// size a band makes no tile, and the cache serves the view.
constexpr std::int64_t kLargestBandBytes = 32 * kMiB;

/// For each axis of a view, the storage's axis that it steps along. Empty unless each has its own.
std::vector<std::size_t> stepped_axes(const Composition& view) {
  std::vector<std::size_t> axes;
  for (const Index& step : view.steps) {
    const auto moves = [](std::int64_t distance) { return distance != 0; };
    const auto axis = static_cast<std::size_t>(std::ranges::find_if(step, moves) - step.begin());
    if (std::ranges::count_if(step, moves) != 1 || std::ranges::count(axes, axis) > 0) {
      return {};
    }
    axes.push_back(axis);
  }
  return axes;
}

class ChunkedStorage final : public ComputedStorage {
 public:
  ChunkedStorage(DType dtype, Shape shape, std::unique_ptr<const ChunkSet> chunks)
      : ComputedStorage(dtype, std::move(shape)), dtype_(dtype), chunks_(std::move(chunks)) {}

  [[nodiscard]] Access access() const override { return chunks_->access(); }

  [[nodiscard]] std::optional<ChunkGrid> chunk_grid(const Layout& view) const override {
    const std::optional<Shape> chunk = chunks_->grid();
    if (!chunk) {
      return std::nullopt;
    }
    const Strides dense = fill_strides();
    const Index first = unravel(view.offset(), shape());
    ChunkGrid grid{Shape(view.rank(), 1), Index(view.rank())};
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      const std::int64_t step = std::abs(view.strides()[axis]);
      const std::int64_t reach = step * (view.shape()[axis] - 1);
      // The outermost axis of the storage that it moves along.
      const auto own = static_cast<std::size_t>(
          std::ranges::find_if(dense, [&](std::int64_t stride) { return stride <= reach; }) -
          dense.begin());
      if (own == dense.size()) {
        grid.extent[axis] = view.shape()[axis];
        continue;
      }
      const std::int64_t extent = std::min((*chunk)[own], shape()[own]);
      const std::int64_t inside = first[own] % extent;
      const std::int64_t passed = view.strides()[axis] > 0 ? inside : extent - 1 - inside;
      grid.extent[axis] = std::max<std::int64_t>(extent * dense[own] / step, 1);
      grid.phase[axis] = std::min(passed * dense[own] / step, grid.extent[axis] - 1);
    }
    const std::int64_t most_elements = std::max(
        element_count_of(*chunk), kLargestBandBytes / static_cast<std::int64_t>(width_bytes()));
    return element_count_of(Tiling(view.shape(), grid.extent).tile()) <= most_elements
               ? std::optional(std::move(grid))
               : std::nullopt;
  }

  /// A slice with steps goes chunk by chunk. Row by row, it would visit a chunk for each row.
  void gather(const Layout& view, std::byte* out) const override {
    const std::optional<Shape> chunk = chunks_->grid();
    const std::optional<Composition> slice = compose(view, shape());
    if (chunk && slice && bounds_of(*slice).element_count() > view.element_count() &&
        element_count_of(*chunk) <= kLargestBandBytes / static_cast<std::int64_t>(width_bytes())) {
      if (const std::vector<std::size_t> axes = stepped_axes(*slice); !axes.empty()) {
        gather_stepped(*slice, axes, out);
        return;
      }
    }
    ComputedStorage::gather(view, out);
  }

 private:
  void gather_stepped(const Composition& slice, const std::vector<std::size_t>& axes,
                      std::byte* out) const {
    const Box bounds = bounds_of(slice);
    const Layout dense = Layout::contiguous(slice.extents);
    chunks_->for_each_in(bounds, [&](std::int64_t number, const Box& chunk) {
      throw_if_cancelled();
      const Box part = box_intersection(chunk, bounds);
      const Layout held = Layout::contiguous(part.extent);
      // The slice's elements that lie in `part`, and where they lie there.
      Box picked{Index(axes.size()), Shape(axes.size())};
      Strides strides(axes.size());
      std::int64_t offset = 0;
      for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::size_t axis = axes[i];
        const std::int64_t step = slice.steps[i][axis];
        const std::int64_t low = part.start[axis] - slice.start[axis];
        const std::int64_t high = low + part.extent[axis] - 1;
        picked.start[i] = divide_rounding_up(step > 0 ? low : -high, std::abs(step));
        picked.extent[i] = (step > 0 ? high : low) / step + 1 - picked.start[i];
        if (picked.extent[i] <= 0) {
          return;
        }
        strides[i] = step * held.strides()[axis];
        offset += (picked.start[i] * step - low) * held.strides()[axis];
      }
      const Scratch buffer(static_cast<std::size_t>(part.element_count()) * width_bytes());
      read_part(number, chunk, box_relative_to(part, chunk.start), buffer.data(), held);
      copy_strided(width_bytes(), buffer.data(), Layout(picked.extent, std::move(strides), offset),
                   out, restricted(dense, picked));
    });
  }

  void fill(const Box& box, std::byte* out) const override {
    const Layout dense = Layout::contiguous(box.extent);
    chunks_->for_each_in(box, [&](std::int64_t number, const Box& chunk) {
      throw_if_cancelled();
      const Box part = box_intersection(chunk, box);
      read_part(number, chunk, box_relative_to(part, chunk.start), out,
                restricted(dense, box_relative_to(part, box.start)));
    });
  }

  /// Copies `part` of a chunk to `place` in `out`.
  void read_part(std::int64_t number, const Box& chunk, const Box& part, std::byte* out,
                 const Layout& place) const {
    const std::int64_t used_count =
        box_intersection(chunk, {Index(shape().size()), shape()}).element_count();
    const Layout elements = Layout::contiguous(chunk.extent);
    const std::size_t size_bytes =
        static_cast<std::size_t>(elements.element_count()) * width_bytes();
    const auto copy_from = [&](const Tensor& values) {
      if (place.is_contiguous()) {
        read_box(values, part, out + place.offset() * width_bytes());
        return;
      }
      const Scratch buffer(static_cast<std::size_t>(part.element_count()) * width_bytes());
      read_box(values, part, buffer.data());
      copy_strided(width_bytes(), buffer.data(), Layout::contiguous(part.extent), out, place);
    };
    const auto copy_decoded = [&](SourcePtr decoded) {
      copy_from({dtype_, elements, Existing{saved_storage(dtype_, whole(std::move(decoded)))}});
    };

    const bool is_whole = part.element_count() == used_count;
    if (SourcePtr kept = is_whole ? nullptr : cache_.take(number, part.element_count())) {
      copy_decoded(std::move(kept));
      return;
    }
    const ChunkContent content = chunks_->open(number);
    if (const Tensor* const values = std::get_if<Tensor>(&content)) {
      copy_from(*values);
      return;
    }
    const auto& encoded = std::get<EncodedChunk>(content);
    const bool is_direct = part.extent == chunk.extent && place.is_contiguous();
    // Taken before the cache's lock, since a large one may wait for another thread's.
    const Scratch work(encoded.work_bytes + (is_whole && !is_direct ? size_bytes : 0));
    const std::span<std::byte> room = work.bytes().first(encoded.work_bytes);
    if (is_direct) {
      encoded.decode({out + place.offset() * width_bytes(), size_bytes}, room);
    } else if (is_whole) {
      const std::span<std::byte> decoded = work.bytes().last(size_bytes);
      encoded.decode(decoded, room);
      copy_strided(width_bytes(), decoded.data(), restricted(elements, part), out, place);
    } else {
      copy_decoded(cache_.keep(number, size_bytes, used_count, part.element_count(),
                               [&](std::span<std::byte> to) { encoded.decode(to, room); }));
    }
  }

  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    try {
      chunks_->prefetch(box, plan);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      // The read itself meets the damaged index again, and can name the tensor.
    }
  }

  [[nodiscard]] Strides fill_strides() const override {
    return Layout::contiguous(shape()).strides();
  }

  DType dtype_;
  std::unique_ptr<const ChunkSet> chunks_;
  mutable ChunkCache cache_;
};

}  // namespace

std::shared_ptr<const Storage> chunked_storage(DType dtype, Shape shape,
                                               std::unique_ptr<const ChunkSet> chunks) {
  return std::make_shared<ChunkedStorage>(dtype, std::move(shape), std::move(chunks));
}

}  // namespace tenspect
