#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"

namespace tenspect::op {
namespace {

Moves swapping(const OpCall& call, std::int64_t first, std::int64_t second) {
  AxisOrder axes = row_major_order(call.lenient_rank());
  std::swap(axes[resolve_axis(first, axes.size())], axes[resolve_axis(second, axes.size())]);
  axes.resize(call.rank());
  return {permuting(std::move(axes))};
}

Moves permuting_all(const OpCall& call, std::string_view parameter, std::string_view advice) {
  const std::size_t count = call.list(parameter).size();
  if (count != call.rank()) {
    fail("a permutation names all {} axes, and this names {}{}", call.rank(), count,
         count == 2 ? advice : "");
  }
  return {permuting(call.axes(parameter, call.rank()))};
}

Moves reverse_axes(const OpCall& call) { return {permuting(column_major_order(call.rank()))}; }

Moves permute(const OpCall& call) {
  return permuting_all(call, "dims", "; transpose or swapaxes swaps two");
}

Moves torch_transpose(const OpCall& call) {
  std::vector<std::int64_t> axes = call.integers("axes");
  for (const std::string_view keyword : {"dim0", "dim1"}) {
    if (call.has(keyword)) {
      axes.push_back(call.integer(keyword));
    }
  }
  if (axes.size() != 2) {
    fail(ErrorKind::BadInput, Hint{"for NumPy's, add {}", {{"rules", "numpy"}}},
         "PyTorch's transpose swaps 2 axes, not {}; use permute", axes.size());
  }
  return swapping(call, axes[0], axes[1]);
}

Moves numpy_transpose(const OpCall& call) {
  if (!call.has("axes")) {
    return reverse_axes(call);
  }
  return permuting_all(call, "axes", "; under NumPy's rules, swapaxes swaps two");
}

Moves swap_axes(const OpCall& call) {
  return swapping(call, call.integer_of(call.arguments()[1].value),
                  call.integer_of(call.arguments()[2].value));
}

Moves move_axes(const OpCall& call) {
  if (!call.is_numpy() &&
      call.value("source").is_sequence() != call.value("destination").is_sequence()) {
    fail("source and destination must both be axes, or both be tuples");
  }
  const AxisOrder sources = call.axes("source", call.lenient_rank());
  const AxisOrder destinations = call.axes("destination", call.lenient_rank());
  if (sources.size() != destinations.size()) {
    fail("it has {} source axes and {} destinations", sources.size(), destinations.size());
  }
  AxisOrder staying = column_major_order(call.rank());
  std::erase_if(staying, [&](std::size_t axis) {
    return std::find(sources.begin(), sources.end(), axis) != sources.end();
  });
  AxisOrder axes;
  for (std::size_t place = 0; place < call.rank(); ++place) {
    const auto moved = std::find(destinations.begin(), destinations.end(), place);
    if (moved != destinations.end()) {
      axes.push_back(sources[moved - destinations.begin()]);
    } else {
      axes.push_back(staying.back());
      staying.pop_back();
    }
  }
  return {permuting(std::move(axes))};
}

Moves swap_last_axes(const OpCall& call) {
  if (call.lenient_rank() < 2 && call.lenient_rank() == call.rank()) {
    fail("it swaps the last two axes, and the rank is {}", call.rank());
  }
  return call.rank() == 0 ? Moves{} : swapping(call, -2, -1);
}

Moves transpose_matrix(const OpCall& call) {
  if (call.rank() > 2) {
    fail("it needs rank 2 or less, not {}; use transpose(a, b) or mT", call.rank());
  }
  return reverse_axes(call);
}

Moves conjugate_transpose(const OpCall& call) {
  if (call.rank() != 0 && call.rank() != 2) {
    fail("it needs rank 2, not {}; use mH", call.rank());
  }
  return reverse_axes(call);
}

constexpr OpKind kReorder = OpKind::Reorder;

// clang-format off
constexpr auto kReorderingOps = std::to_array<Op>({
  {"torch,x: permute", "input *dims", LayoutRule{kReorder, permute}},
  {"torch,x,x_: transpose", "input ...axes dim0? dim1?", LayoutRule{kReorder, torch_transpose}},
  {"np,a: transpose np: permute_dims", "input *axes?", LayoutRule{kReorder, numpy_transpose}},
  {"torch,x,x_: swapdims", "input dim0 dim1", LayoutRule{kReorder, swap_axes}},
  {"torch,x,x_: swapaxes", "input axis0 axis1", LayoutRule{kReorder, swap_axes}},
  {"np,a: swapaxes", "input axis1 axis2", LayoutRule{kReorder, swap_axes}},
  {"torch,x: movedim torch,x,np: moveaxis", "input source destination", LayoutRule{kReorder, move_axes}},
  {"x.,a.: T", "input", LayoutRule{kReorder, reverse_axes}},
  {"x.: H", "input", LayoutRule{kReorder, conjugate_transpose}},
  {"x.,a.: mT x.: mH torch,x: adjoint np: matrix_transpose linalg.matrix_transpose", "input",
   LayoutRule{kReorder, swap_last_axes}},
  {"torch,x,x_: t", "input", LayoutRule{kReorder, transpose_matrix}},
  {"np: rollaxis", "input dim start=0", Shorthand{R"(
if not -input.ndim <= start <= input.ndim:
  raise ValueError(f'start {start} is out of range for rank {input.ndim}')
start += input.ndim if start < 0 else 0
return np.moveaxis(input, dim, start - 1 if dim % input.ndim < start else start))"}},
});
// clang-format on

}  // namespace

std::span<const Op> reordering_ops() { return kReorderingOps; }

}  // namespace tenspect::op
