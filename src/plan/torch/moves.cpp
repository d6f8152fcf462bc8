#include "plan/torch/moves.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/checked.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {

ViewMove permuting(AxisOrder axes) {
  return {[axes = std::move(axes)](const Layout& layout) { return layout.permuted(axes); }};
}

ViewMove indexing(std::vector<IndexItem> items) {
  return {[items = std::move(items)](const Layout& layout) { return apply_index(layout, items); }};
}

ViewMove unsqueezing(AxisOrder axes) {
  std::sort(axes.begin(), axes.end());
  return {[axes = std::move(axes)](Layout layout) {
    for (const std::size_t axis : axes) {
      layout = layout.unsqueezed(axis);
    }
    return layout;
  }};
}

ViewMove expanding(Shape to) {
  return {[to = std::move(to)](const Layout& layout) {
    Strides strides = broadcast_strides(layout, to);
    // PyTorch gives a new unit axis the stride that `unsqueeze` would, except on a scalar.
    for (std::size_t axis = layout.rank() == 0 ? 0 : to.size() - layout.rank(); axis-- > 0;) {
      strides[axis] = to[axis] == 1 ? checked_multiply(to[axis + 1], strides[axis + 1]) : 0;
    }
    return Layout(to, std::move(strides), layout.offset());
  }};
}

ViewMove taking_diagonal(std::size_t rows, std::size_t columns, std::int64_t offset) {
  return {[=](const Layout& layout) {
    const std::int64_t shift = std::clamp(offset, -layout.shape()[rows], layout.shape()[columns]);
    const std::int64_t first_row = std::max<std::int64_t>(-shift, 0);
    const std::int64_t first_column = std::max<std::int64_t>(shift, 0);
    const std::int64_t length =
        std::min(layout.shape()[rows] - first_row, layout.shape()[columns] - first_column);
    const Layout square =
        length == 0 ? layout
                    : layout.sliced(rows, first_row, length).sliced(columns, first_column, length);
    Shape shape;
    Strides strides;
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (axis != rows && axis != columns) {
        shape.push_back(layout.shape()[axis]);
        strides.push_back(layout.strides()[axis]);
      }
    }
    shape.push_back(length);
    strides.push_back(checked_add(layout.strides()[rows], layout.strides()[columns]));
    return Layout(std::move(shape), std::move(strides), square.offset());
  }};
}

Layout moved(const Layout& layout, Moves moves) {
  return plan_step(Placement::of(layout), {{}, OpKind::Reshape, std::move(moves)}, Rules::Torch)
      .result.layout;
}

}  // namespace tenspect::op
