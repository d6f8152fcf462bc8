#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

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

Moves expand(const OpCall& call) {
  Shape to = call.has("other") ? call.tensor("other").shape() : call.list("size");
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
  return {expanding(std::move(to))};
}

Moves flip(const OpCall& call) {
  const std::string_view parameter = call.is_numpy() ? "dim" : "dims";
  const bool flips_all = call.is_numpy() && !call.has(parameter);
  AxisOrder axes = row_major_order(call.rank());
  if (!flips_all) {
    axes = call.list(parameter).empty() ? AxisOrder{} : call.axes(parameter, call.lenient_rank());
  }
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
    moves.emplace_back(CopyMove{torch_preserved,
                                "PyTorch's flip always copies, since PyTorch has no negative "
                                "strides. NumPy's is a view."});
  }
  return moves;
}

Moves diagonal(const OpCall& call) {
  const std::size_t rows = call.axis(call.is_numpy() ? "axis1" : "dim1");
  const std::size_t columns = call.axis(call.is_numpy() ? "axis2" : "dim2");
  if (rows == columns) {
    fail("a diagonal needs two axes, and both are axis {}", rows);
  }
  return {taking_diagonal(rows, columns, call.integer("offset"))};
}

Moves unfold(const OpCall& call) {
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
  // An axis may be named twice, and is then shortened twice.
  std::vector<std::int64_t> axes(call.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.has("dim") ? call.integers("dim") : axes;
  if (sizes.size() != axes.size()) {
    fail("it has {} window extents for {} axes", sizes.size(), axes.size());
  }
  Moves moves;
  Shape left = call.shape();
  for (std::size_t place = 0; place < axes.size(); ++place) {
    const std::size_t axis = resolve_axis(axes[place], call.rank());
    moves.emplace_back(windowing(left, axis, sizes[place], 1));
    left[axis] -= sizes[place] - 1;
  }
  return moves;
}

Moves torch_as_strided(const OpCall& call) {
  RestrideMove move{call.list("size"), call.list("stride")};
  if (call.has("storage_offset")) {
    move.offset = call.integer("storage_offset");
  }
  if (std::any_of(move.strides.begin(), move.strides.end(), [](auto step) { return step < 0; })) {
    fail("PyTorch's as_strided refuses negative strides; NumPy's takes them, in bytes");
  }
  return restriding(std::move(move));
}

Moves numpy_as_strided(const OpCall& call) {
  const Layout& layout = call.input().layout();
  const Shape shape = call.has("shape") ? call.integers("shape") : call.shape();
  if (call.has("strides")) {
    return restriding({shape, strides_from_bytes(call.integers("strides"), call.input().dtype)});
  }
  return restriding(
      {shape, layout.is_contiguous() ? Layout::contiguous(shape).strides() : layout.strides()});
}

Moves view_as_real(const OpCall& call) {
  const DType dtype = call.input().dtype;
  if (kind_of(dtype) != DTypeKind::Complex) {
    fail("it needs a complex dtype, not {}", name_of(dtype));
  }
  return {unsqueezing({call.rank()}), RetypeMove{dtype, part_dtype(dtype)}};
}

Moves view_as_complex(const OpCall& call) {
  const DType dtype = call.input().dtype;
  if (part_dtype(complex_dtype(dtype)) != dtype || call.rank() == 0 || call.shape().back() != 2) {
    fail("it needs float16, float32 or float64, and a last extent of 2");
  }
  return {RetypeMove{dtype, complex_dtype(dtype)}, indexing({IndexEllipsis{}, 0})};
}

Moves complex_part(const OpCall& call) {
  const bool is_real = call.name() == "real";
  if (kind_of(call.input().dtype) != DTypeKind::Complex && is_real) {
    return {};
  }
  Moves moves = view_as_real(call);
  moves.emplace_back(indexing({IndexEllipsis{}, is_real ? 0 : 1}));
  return moves;
}

Value numpy_imaginary_part(const OpCall& call) {
  if (kind_of(call.input().dtype) == DTypeKind::Complex) {
    return call.emit(OpKind::Restride, complex_part(call));
  }
  return call.apply("numpy.zeros_like", {call.self()}, {{"order", call.heap().str("A")}});
}

constexpr OpKind kRestride = OpKind::Restride;

// clang-format off
constexpr auto kStridingOps = std::to_array<Op>({
  {"x: expand", "input *size * implicit?", LayoutRule{OpKind::Broadcast, expand}},
  {"x: expand_as", "input other", LayoutRule{OpKind::Broadcast, expand}},
  {"torch,x: broadcast_to", "input *size", LayoutRule{OpKind::Broadcast, expand}},
  {"np: broadcast_to", "input size|shape subok?", LayoutRule{OpKind::Broadcast, expand}},
  {"torch: broadcast_tensors np: broadcast_arrays", "...tensors", Shorthand{R"(
shape = library.broadcast_shapes(*[x.shape for x in tensors])
return tuple(library.broadcast_to(x, shape) for x in tensors))"}},
  {"torch: meshgrid", "...tensors indexing?", Shorthand{R"(
tensors = list(tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors)
order = list(range(len(tensors)))
if indexing == 'xy' and len(order) > 1:
  order[:2] = [1, 0]
shape = [tensors[i].numel() for i in order]
return tuple(x.view([-1 if i == j else 1 for j in order]).expand(shape) for i, x in enumerate(tensors)))"}},
  {"torch,x: flip", "input *dims", LayoutRule{OpKind::Reverse, flip}},
  {"np: flip", "input dim?", LayoutRule{OpKind::Reverse, flip}},
  {"torch,x,np: flipud fliplr", "input", Shorthand{R"(
dim = 1 if name == 'fliplr' else 0
if input.ndim <= dim:
  raise ValueError(f'{name} needs rank {dim + 1} or more, not {input.ndim}')
return library.flip(input, (dim,)))"}},
  {"torch,x,np: rot90", "input k=1 dims|axes?", Shorthand{R"(
first, second = (0, 1) if dims is None else dims
if not all(-input.ndim <= dim < input.ndim for dim in (first, second)) or (first - second) % input.ndim == 0:
  raise ValueError(f'rot90 needs two axes of rank {input.ndim}, not {first} and {second}')
if k % 4 == 0:
  return input[...] if library is np else input.clone(memory_format=torch.contiguous_format)
flipped = library.flip(input, [(second,), (first, second), (first,)][k % 4 - 1])
return flipped.swapaxes(first, second) if k % 2 else flipped)"}},
  {"torch,x: diagonal", "input offset=0 dim1=0 dim2=1", LayoutRule{kRestride, diagonal}},
  {"np,a: diagonal", "input offset=0 axis1=0 axis2=1", LayoutRule{kRestride, diagonal}},
  {"torch: linalg.diagonal", "input * offset=0 dim1=-2 dim2=-1", LayoutRule{kRestride, diagonal}},
  {"np: linalg.diagonal", "input * offset=0 axis1=-2 axis2=-1", LayoutRule{kRestride, diagonal}},
  {"x: unfold", "input dimension size step", LayoutRule{kRestride, unfold}},
  {"np: lib.stride_tricks.sliding_window_view", "input window_shape dim? * subok? writeable?",
   LayoutRule{kRestride, sliding_windows}},
  {"torch,x,x_: as_strided", "input size stride storage_offset?", LayoutRule{kRestride, torch_as_strided}},
  {"np: lib.stride_tricks.as_strided", "input shape? strides? subok? writeable?",
   LayoutRule{kRestride, numpy_as_strided}},
  {"torch: view_as_real", "input", LayoutRule{kRestride, view_as_real}},
  {"torch: view_as_complex", "input", LayoutRule{kRestride, view_as_complex}},
  {"torch,x.,np,a.: real torch,x.: imag", "input", LayoutRule{kRestride, complex_part}},
  {"np,a.: imag", "input", Procedure{numpy_imaginary_part, "is a view of a complex array, and else zeros"}},
});
// clang-format on

}  // namespace

std::span<const Op> striding_ops() { return kStridingOps; }

}  // namespace tenspect::op
