#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/byte_strides.hpp"
#include "layout/shape.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

/// Shortens `axis` to the windows that fit, and adds a last axis along each window.
ViewMove windowing(const Shape& input, std::size_t axis, std::int64_t size, std::int64_t step) {
  if (size < 0 || size > input[axis]) {
    fail("a window of {} does not fit axis {}, which has {}", size, axis, input[axis]);
  }
  return {[=](const Layout& layout) {
    Shape shape = layout.shape();
    Strides strides = layout.strides();
    shape.push_back(size);
    strides.push_back(layout.strides()[axis]);
    shape[axis] = checked_add((shape[axis] - size) / step, 1);
    strides[axis] = checked_multiply(strides[axis], step);
    return Layout(std::move(shape), std::move(strides), layout.offset());
  }};
}

Moves restriding(RestrideMove move) {
  if (move.shape.size() != move.strides.size()) {
    fail("it has {} extents and {} strides", move.shape.size(), move.strides.size());
  }
  return {std::move(move)};
}

}  // namespace

Moves expand(const OpCall& call) {
  Shape to = call.integers("size");
  if (to.size() < call.rank()) {
    fail("it gives {} extents, fewer than the rank, {}", to.size(), call.rank());
  }
  const std::size_t added = to.size() - call.rank();
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    const std::int64_t extent = axis < added ? 1 : call.shape()[axis - added];
    if (to[axis] == -1 && axis >= added && !call.is_numpy()) {
      to[axis] = extent;
    } else if (to[axis] < 0) {
      fail("axis {} cannot have the extent {}; in PyTorch, -1 keeps an axis that exists", axis,
           to[axis]);
    } else if (to[axis] != extent && extent != 1) {
      fail("only an axis of extent 1 can grow, and axis {} would go from {} to {}", axis - added,
           extent, to[axis]);
    }
  }
  return {ViewMove{[to](Layout layout) {
    while (layout.rank() < to.size()) {
      layout = layout.unsqueezed(0);
    }
    Strides strides = layout.strides();
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      strides[axis] = to[axis] == layout.shape()[axis] ? strides[axis] : 0;
    }
    return Layout(to, std::move(strides), layout.offset());
  }}};
}

Moves flip(const OpCall& call) {
  AxisOrder axes = call.is_numpy() && !call.has("dims") ? row_major_order(call.rank())
                                                        : call.axes("dims", call.lenient_rank());
  if (call.rank() == 0) {
    axes.clear();
  }
  Moves moves{ViewMove{[axes](Layout layout) {
    for (const std::size_t axis : axes) {
      const std::int64_t extent = layout.shape()[axis];
      layout = extent == 0 ? layout : layout.sliced(axis, extent - 1, extent, -1);
    }
    return layout;
  }}};
  if (!call.is_numpy()) {
    moves.emplace_back(CopyMove{torch_preserved_order,
                                "PyTorch's flip always copies, since PyTorch has no negative "
                                "strides. NumPy's is a view."});
  }
  return moves;
}

Moves diagonal(const OpCall& call) {
  const std::size_t rows = call.axis("dim1", 0);
  const std::size_t columns = call.axis("dim2", 1);
  if (rows == columns) {
    fail("a diagonal needs two axes, and both are axis {}", rows);
  }
  const std::int64_t offset =
      std::clamp(call.integer("offset", 0), -call.shape()[rows], call.shape()[columns]);
  const std::int64_t first_row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t first_column = std::max<std::int64_t>(offset, 0);
  const std::int64_t length =
      std::min(call.shape()[rows] - first_row, call.shape()[columns] - first_column);
  return {ViewMove{[=](const Layout& layout) {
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
  }}};
}

Moves unfold(const OpCall& call) {
  if (call.context().form == CallForm::Function) {
    fail("this is im2col, which always copies; only the method x.unfold(...) is a view");
  }
  const std::int64_t step = call.integer("step");
  if (step < 1) {
    fail("the step must be 1 or more, not {}", step);
  }
  const std::size_t axis = resolve_axis(call.integer("dimension"), call.lenient_rank());
  if (call.rank() > 0) {
    return {windowing(call.shape(), axis, call.integer("size"), step)};
  }
  // A scalar has no axis to shorten, and gets only the one along the window.
  return {ViewMove{[window = windowing({1}, 0, call.integer("size"), 1)](const Layout& layout) {
    return window.apply(layout.unsqueezed(0)).selected(0, 0);
  }}};
}

Moves sliding_windows(const OpCall& call) {
  const Shape sizes = call.integers("window_shape");
  const AxisOrder axes =
      call.has("axis") ? call.axes("axis", call.rank()) : row_major_order(call.rank());
  if (sizes.size() != axes.size()) {
    fail("it has {} window extents for {} axes", sizes.size(), axes.size());
  }
  Moves moves;
  for (std::size_t place = 0; place < axes.size(); ++place) {
    moves.emplace_back(windowing(call.shape(), axes[place], sizes[place], 1));
  }
  return moves;
}

Moves torch_as_strided(const OpCall& call) {
  RestrideMove move{call.integers("size"), call.integers("stride")};
  if (call.has("storage_offset")) {
    move.offset = call.integer("storage_offset");
  }
  if (std::any_of(move.strides.begin(), move.strides.end(), [](auto step) { return step < 0; })) {
    fail("PyTorch's as_strided refuses negative strides; NumPy's takes them, in bytes");
  }
  return restriding(std::move(move));
}

Moves numpy_as_strided(const OpCall& call) {
  return restriding({call.has("shape") ? call.integers("shape") : call.shape(),
                     strides_from_bytes(call.integers("strides"), call.context().dtype)});
}

}  // namespace tenspect::op
