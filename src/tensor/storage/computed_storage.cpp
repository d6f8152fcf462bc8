#include "tensor/storage/computed_storage.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernels/strided_copy.hpp"
#include "layout/composition.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/strided_reading.hpp"

namespace tenspect {
namespace {

Box bounds_of(const Composition& composition) {
  Box box{composition.least, composition.greatest};
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    box.extent[axis] += 1 - box.start[axis];
  }
  return box;
}

/// The longest box that starts at row-major position `first` and holds the next elements in
/// order, but no more than `count`.
Box leading_box(const Layout& dense, std::int64_t first, std::int64_t count) {
  Box box{unravel(first, dense.shape()), Shape(dense.rank(), 1)};
  for (std::size_t axis = dense.rank(); axis-- > 0;) {
    box.extent[axis] = std::clamp<std::int64_t>(count / dense.strides()[axis], 1,
                                                dense.shape()[axis] - box.start[axis]);
    if (box.extent[axis] < dense.shape()[axis]) {
      break;
    }
  }
  return box;
}

}  // namespace

ComputedStorage::ComputedStorage(DType dtype, Shape shape)
    : layout_(Layout::contiguous(std::move(shape))), width_bytes_(unpacked_width(dtype)) {}

void ComputedStorage::gather(const Layout& view, std::byte* out) const {
  if (const std::optional<Composition> composition = compose(view, shape())) {
    const Box box = bounds_of(*composition);
    if (box.element_count() <= view.element_count()) {
      const Layout dense = Layout::contiguous(box.extent);
      std::int64_t origin = 0;
      for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
        origin -= box.start[axis] * dense.strides()[axis];
      }
      const Layout in_box = composition->over(dense.strides(), origin);
      if (in_box.is_contiguous()) {
        fill(box, out);
        return;
      }
      const Scratch buffer(static_cast<std::size_t>(box.element_count()) * width_bytes_);
      fill(box, buffer.data());
      copy_strided(width_bytes_, buffer.data(), in_box, out, Layout::contiguous(in_box.shape()));
      return;
    }
  }
  const auto read = [this](std::int64_t first, std::int64_t count, std::byte* run) {
    for (std::int64_t done = 0; done < count;) {
      const Box box = leading_box(layout_, first + done, count - done);
      fill(box, run + static_cast<std::size_t>(done) * width_bytes_);
      done += box.element_count();
    }
  };
  gather_runs(read, access(), width_bytes_, view, out);
}

Strides ComputedStorage::access_strides(const Layout& view) const {
  if (element_count() == 0) {
    return view.strides();
  }
  const Strides distances = fill_strides();
  Strides strides;
  for (const std::int64_t stride : view.strides()) {
    // Judges each axis by its first step. In floating point, as a far one may overflow.
    const Index step = unravel(std::min(std::abs(stride), element_count() - 1), shape());
    double distance = 0;
    for (std::size_t axis = 0; axis < step.size(); ++axis) {
      distance += static_cast<double>(step[axis]) * std::abs(static_cast<double>(distances[axis]));
    }
    strides.push_back(static_cast<std::int64_t>(std::min(distance, 0x1p62)));
  }
  return strides;
}

}  // namespace tenspect
