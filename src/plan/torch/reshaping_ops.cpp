#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect::op {
namespace {

/// `moves`, which work in row-major order, under NumPy's `order`.
Moves in_index_order(const OpCall& call, Moves moves) {
  const std::string order = call.text("order", "C");
  if (order == "F") {
    Shape& shape = std::get<ReshapeMove>(moves.back()).shape;
    std::reverse(shape.begin(), shape.end());
    moves.emplace_back(permuting(column_major_order(shape.size())));
    moves.insert(moves.begin(), permuting(column_major_order(call.rank())));
  } else if (order != "C") {
    fail("order '{}' is not planned; use 'C' or 'F'", excerpt(order));
  }
  return moves;
}

ReshapeMove flattening(const OpCall& call) { return {{element_count_of(call.shape())}}; }

/// The shape with the axes from `first` up to `last` replaced by `extents`.
Shape with_axes_replaced(Shape shape, std::size_t first, std::size_t last, const Shape& extents) {
  const auto place = shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(first),
                                 shape.begin() + static_cast<std::ptrdiff_t>(last));
  shape.insert(place, extents.begin(), extents.end());
  return shape;
}

}  // namespace

Moves view(const OpCall& call) {
  if (!call.has("size") && call.is_numpy()) {
    return {};
  }
  if (call.value("size").is<std::string>()) {
    fail("a view as another dtype is not planned");
  }
  return {ReshapeMove{resolve_shape(call.integers("size"), element_count_of(call.shape())),
                      OnCopy::Refuse}};
}

Moves reshape(const OpCall& call) {
  ReshapeMove move{resolve_shape(call.integers("shape"), element_count_of(call.shape()))};
  if (call.has("copy")) {
    const auto* copies = call.value("copy").as<bool>();
    if (copies == nullptr) {
      fail("'copy' must be True, False or None, not {}", value_text(call.value("copy")));
    }
    if (*copies) {
      return in_index_order(call,
                            {CopyMove{row_major_order_for, "copy=True always copies."}, move});
    }
    move.on_copy = OnCopy::Refuse;
  }
  return in_index_order(call, {move});
}

Moves torch_flatten(const OpCall& call) {
  const std::size_t first = resolve_axis(call.integer("start_dim", 0), call.lenient_rank());
  const std::size_t last = resolve_axis(call.integer("end_dim", -1), call.lenient_rank());
  if (first > last) {
    fail("start_dim {} comes after end_dim {}", first, last);
  }
  if (call.rank() == 0) {
    return {flattening(call)};
  }
  std::int64_t merged = 1;
  for (std::size_t axis = first; axis <= last; ++axis) {
    merged *= call.shape()[axis];
  }
  return {ReshapeMove{with_axes_replaced(call.shape(), first, last + 1, {merged})}};
}

Moves numpy_flatten(const OpCall& call) {
  if (call.has("order") && call.value("order").is<std::int64_t>()) {
    fail("NumPy's flatten takes no axis; use reshape, or --rules torch");
  }
  return in_index_order(
      call, {CopyMove{row_major_order_for, "NumPy's flatten always copies."}, flattening(call)});
}

Moves ravel(const OpCall& call) {
  return in_index_order(call, {DenseMove{row_major_order(call.rank())}, flattening(call)});
}

Moves unflatten(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  const Shape sizes = call.integers("sizes");
  if (sizes.empty()) {
    fail("'sizes' is empty");
  }
  return {ReshapeMove{
      with_axes_replaced(call.shape(), axis, axis + 1, resolve_shape(sizes, call.shape()[axis]))}};
}

Moves squeeze(const OpCall& call) {
  // Both libraries let a scalar's axis 0 be squeezed.
  AxisOrder axes = call.has("dim") ? call.axes("dim", std::max<std::size_t>(call.rank(), 1))
                                   : row_major_order(call.rank());
  axes.resize(std::min(axes.size(), call.rank()));
  std::erase_if(axes, [&](std::size_t axis) {
    if (call.is_numpy() && call.has("dim") && call.shape()[axis] != 1) {
      fail("NumPy squeezes only axes of extent 1, and axis {} has {}", axis, call.shape()[axis]);
    }
    return call.shape()[axis] != 1;
  });
  std::sort(axes.rbegin(), axes.rend());
  return {ViewMove{[axes](Layout layout) {
    for (const std::size_t axis : axes) {
      layout = layout.selected(axis, 0);
    }
    return layout;
  }}};
}

Moves unsqueeze(const OpCall& call) {
  AxisOrder axes = call.axes("dim", call.rank() + call.integers("dim").size());
  std::sort(axes.begin(), axes.end());
  return {ViewMove{[axes](Layout layout) {
    for (const std::size_t axis : axes) {
      layout = layout.unsqueezed(axis);
    }
    return layout;
  }}};
}

}  // namespace tenspect::op
