#include "tensor/storage/computed_storage.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/strided_copy.hpp"
#include "layout/composition.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/strided_reading.hpp"

namespace tenspect {
namespace {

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

/// Where to cut `box` of `view` so that it no longer starts or ends part of the way through an axis
/// of `dense`: its first part. Empty if it does neither.
std::optional<Box> aligned_head(const Layout& view, const Box& box, const Layout& dense) {
  const std::int64_t offset = view.position_of(box.start);
  for (const std::int64_t wrap : dense.strides()) {
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      const std::int64_t stride = view.strides()[axis];
      if (stride <= 0 || wrap <= stride || wrap % stride != 0) {
        continue;
      }
      const std::int64_t period = wrap / stride;
      const std::int64_t phase = offset % wrap / stride;
      const std::int64_t extent = box.extent[axis];
      if (phase + extent > period && (phase != 0 || extent % period != 0)) {
        Box head = box;
        head.extent[axis] = phase != 0 ? period - phase : extent - extent % period;
        return head;
      }
    }
  }
  return std::nullopt;
}

/// A tile of a view whose axes wrap, such as heads of 96 in a tile of 1,024 columns, as a few
/// boxes that strides can express. Read by runs, it would take a read for each element.
std::vector<Box> aligned_boxes(const Layout& view, const Layout& dense) {
  // Two ragged ends at each of two levels, on two axes, make 25.
  constexpr std::size_t kMostBoxes = 32;
  std::vector<Box> boxes{{Index(view.rank()), view.shape()}};
  for (std::size_t i = 0; i < boxes.size() && boxes.size() <= kMostBoxes;) {
    const std::optional<Box> head = aligned_head(view, boxes[i], dense);
    if (!head) {
      ++i;
      continue;
    }
    Box tail = boxes[i];
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      if (head->extent[axis] != tail.extent[axis]) {
        tail.start[axis] += head->extent[axis];
        tail.extent[axis] -= head->extent[axis];
      }
    }
    boxes[i] = *head;
    boxes.push_back(std::move(tail));
  }
  return boxes.size() <= kMostBoxes ? boxes : std::vector<Box>{};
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
  } else if (const std::vector<Box> boxes =
                 view.is_contiguous() ? std::vector<Box>{} : aligned_boxes(view, layout_);
             boxes.size() > 1) {
    const Layout dense = Layout::contiguous(view.shape());
    for (const Box& box : boxes) {
      const Scratch part(static_cast<std::size_t>(box.element_count()) * width_bytes_);
      gather(restricted(view, box), part.data());
      copy_strided(width_bytes_, part.data(), Layout::contiguous(box.extent), out,
                   restricted(dense, box));
    }
    return;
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

void ComputedStorage::prefetch(const Layout& view, ReadPlan& plan) const {
  if (const std::optional<Composition> composition = compose(view, shape())) {
    prefetch_fill(bounds_of(*composition), plan);
    return;
  }
  for (std::int64_t first = view.storage_begin(); first < view.storage_end();) {
    const Box box = leading_box(layout_, first, view.storage_end() - first);
    prefetch_fill(box, plan);
    first += box.element_count();
  }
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
