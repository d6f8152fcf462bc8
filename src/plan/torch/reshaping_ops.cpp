#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/fail.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

Shape wanted_shape(const OpCall& call, std::string_view parameter) {
  if (call.name().ends_with("_as")) {
    return resolve_shape(call.tensor("other").shape(), call.input().layout().element_count());
  }
  Shape shape = call.list(parameter);
  if (call.is_numpy()) {
    // NumPy infers any negative extent.
    std::replace_if(
        shape.begin(), shape.end(), [](std::int64_t extent) { return extent < 0; }, -1);
  }
  return resolve_shape(std::move(shape), call.input().layout().element_count());
}

/// `moves`, which end in a reshape and read in row-major order, under NumPy's `order`.
Moves in_index_order(const OpCall& call, Moves moves) {
  const Layout& layout = call.input().layout();
  const char order = order_letter(call, 'C');
  if (order == 'K' && call.name() == "reshape") {
    fail("reshape has no order 'K'");
  }
  if (order == 'K') {
    moves.insert(moves.begin(),
                 permuting(numpy_operand_order(layout.shape(), {&layout.strides(), 1})));
  } else if (order == 'F' || (order == 'A' && is_column_major(layout) && !layout.is_contiguous())) {
    Shape& shape = std::get<ReshapeMove>(moves.back()).shape;
    std::reverse(shape.begin(), shape.end());
    moves.emplace_back(permuting(column_major_order(shape.size())));
    moves.insert(moves.begin(), permuting(column_major_order(call.rank())));
  }
  return moves;
}

ReshapeMove flattening(const OpCall& call) { return {{element_count_of(call.shape())}}; }

Moves view_as_dtype(const OpCall& call, Value dtype) {
  return {RetypeMove{call.input().dtype, dtype_named(call, dtype), call.is_numpy()}};
}

Moves torch_view(const OpCall& call) {
  if (call.has("dtype") == (call.has("size") || call.has("other"))) {
    fail("it takes either a shape or a dtype");
  }
  if (call.has("dtype") || call.value("size").is(Kind::DType)) {
    return view_as_dtype(call, call.value(call.has("dtype") ? "dtype" : "size"));
  }
  return {ReshapeMove{wanted_shape(call, "size"), OnCopy::Refuse}};
}

Moves numpy_view(const OpCall& call) {
  if (call.value("dtype").is_number() || call.value("dtype").is_sequence()) {
    fail("NumPy's view takes a dtype, not a shape; use reshape");
  }
  return call.has("dtype") ? view_as_dtype(call, call.value("dtype")) : Moves{};
}

Moves reshape(const OpCall& call) {
  for (const python::Keyword& keyword : call.python().keywords) {
    if (keyword.name == "newshape") {
      call.python().assume("NumPy is taken to be older than 2.4, which refuses newshape=");
    }
  }
  ReshapeMove move{wanted_shape(call, "shape")};
  if (call.flag("copy")) {
    return in_index_order(call, {CopyMove{row_major_like, "copy=True always copies."}, move});
  }
  move.on_copy = call.has("copy") ? OnCopy::Refuse : OnCopy::Allow;
  return in_index_order(call, {move});
}

Moves torch_flatten(const OpCall& call) {
  const std::size_t first = resolve_axis(call.integer("start_dim"), call.lenient_rank());
  const std::size_t last = resolve_axis(call.integer("end_dim"), call.lenient_rank());
  if (first > last) {
    fail("start_dim {} comes after end_dim {}", first, last);
  }
  if (first == last) {
    return call.rank() == 0 ? Moves{flattening(call)} : Moves{};
  }
  const std::int64_t merged = element_count_of(extents_between(call.shape(), first, last + 1));
  return {ReshapeMove{with_axes_replaced(call.shape(), first, last + 1, {merged})}};
}

Moves numpy_flatten(const OpCall& call) {
  if (call.value("order").is_int()) {
    fail("NumPy's flatten takes no axis; use reshape");
  }
  return in_index_order(
      call, {CopyMove{row_major_like, "NumPy's flatten always copies."}, flattening(call)});
}

Moves ravel(const OpCall& call) {
  return in_index_order(call, {DenseMove{row_major_order(call.rank())}, flattening(call)});
}

Moves unflatten(const OpCall& call) {
  const std::size_t axis = call.axis("dim");
  const Shape sizes = call.list("sizes");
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
  return {unsqueezing({resolve_axis(call.integer("dim"), call.rank() + 1)})};
}

Moves expand_dims(const OpCall& call) {
  return {unsqueezing(call.axes("dim", call.rank() + call.integers("dim").size()))};
}

/// It reads the storage afresh, in row-major order.
Moves resize(const OpCall& call) {
  const Layout& input = call.input().layout();
  const Layout wanted =
      Layout::contiguous(call.has("size") ? call.list("size") : call.tensor("other").shape());
  if (wanted.element_count() > call.input().placement.storage_elements - input.offset()) {
    fail(ErrorKind::Unsupported, "what a larger storage holds depends on the allocator");
  }
  return wanted.shape() == input.shape() ? Moves{}
                                         : Moves{RestrideMove{wanted.shape(), wanted.strides()}};
}

constexpr OpKind kReshape = OpKind::Reshape;

// clang-format off
constexpr auto kReshapingOps = std::to_array<Op>({
  {"x: view", "input *size? * dtype?", LayoutRule{kReshape, torch_view}},
  {"x: view_as", "input other", LayoutRule{kReshape, torch_view}},
  {"a: view", "input dtype?", LayoutRule{kReshape, numpy_view}},
  {"torch,x: reshape", "input *shape", LayoutRule{kReshape, reshape}},
  {"x: reshape_as", "input other", LayoutRule{kReshape, reshape}},
  {"np: reshape", "input shape|newshape order? * copy?", LayoutRule{kReshape, reshape}},
  {"a: reshape", "input *shape * order? copy?", LayoutRule{kReshape, reshape}},
  {"torch,x: flatten", "input start_dim=0 end_dim=-1", LayoutRule{kReshape, torch_flatten}},
  {"a: flatten", "input order?", LayoutRule{kReshape, numpy_flatten}},
  {"torch,x: ravel", "input", LayoutRule{kReshape, ravel}},
  {"np,a: ravel", "input order?", LayoutRule{kReshape, ravel}},
  {"torch,x: unflatten", "input dim sizes", LayoutRule{kReshape, unflatten}},
  {"torch,x,x_: squeeze", "input *dim?", LayoutRule{kReshape, squeeze}},
  {"np,a: squeeze", "input dim?", LayoutRule{kReshape, squeeze}},
  {"torch,x,x_: unsqueeze", "input dim", LayoutRule{kReshape, unsqueeze}},
  {"np: expand_dims", "input dim", LayoutRule{kReshape, expand_dims}},
  {"x_: resize", "input *size", LayoutRule{OpKind::Restride, resize}},
  {"x_: resize_as", "input other|the_template", LayoutRule{OpKind::Restride, resize}},
  {"torch,np: atleast_1d atleast_2d atleast_3d", "...tensors", Shorthand{R"(
def raised(x):
  if x.ndim >= int(name[-2]):
    return x
  if name == 'atleast_3d' and x.ndim > 0:
    return x[None, :, None] if x.ndim == 1 else x[:, :, None]
  return x[(None,) * (int(name[-2]) - x.ndim)]
if len(tensors) == 1 and isinstance(tensors[0], torch.Tensor):
  return raised(tensors[0])
if len(tensors) == 1 and library is np:
  return raised(np.asarray(tensors[0]))
if len(tensors) == 1:
  tensors = tensors[0]
return tuple(raised(library.asarray(x)) for x in tensors))"}},
});
// clang-format on

}  // namespace

std::span<const Op> reshaping_ops() { return kReshapingOps; }

}  // namespace tenspect::op
