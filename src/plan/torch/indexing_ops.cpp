#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/torch/subscript.hpp"

namespace tenspect::op {
namespace {

const Shape& index_shape(const OpCall& call, std::string_view parameter) {
  const Node& index = call.tensor(parameter);
  if (is_inexact(index.dtype) || index.dtype == DType::Bool) {
    fail("an index must hold integers, not {}", name_of(index.dtype));
  }
  return index.shape();
}

Shape selected_shape(const OpCall& call) {
  if (index_shape(call, "index").size() > 1) {
    fail("its index must have rank 1, not shape {}", list_text(call.tensor("index").shape()));
  }
  return call.rank() == 0 ? Shape{}
                          : with_axes_replaced(call.shape(), call.axis("dim"), call.axis("dim") + 1,
                                               {call.tensor("index").layout().element_count()});
}

Shape gathered_shape(const OpCall& call) {
  const Shape& index = index_shape(call, "index");
  const std::size_t along = resolve_axis(call.integer("dim"), call.lenient_rank());
  bool fits = std::max<std::size_t>(index.size(), 1) == call.lenient_rank();
  for (std::size_t axis = 0; fits && axis < std::min(index.size(), call.rank()); ++axis) {
    fits = axis == along || index[axis] <= call.shape()[axis];
  }
  if (!fits && element_count_of(index) > 0) {
    fail("an index of shape {} does not fit shape {} off axis {}", list_text(index),
         list_text(call.shape()), along);
  }
  return index;
}

Shape scattered_shape(const OpCall& call) {
  static_cast<void>(gathered_shape(call));
  return call.shape();
}

Shape embedded_shape(const OpCall& call) {
  Shape shape = index_shape(call, "input");
  const Shape& table = call.tensor("weight").shape();
  if (table.size() != 2) {
    fail("its weight must have rank 2, not shape {}", list_text(table));
  }
  shape.push_back(table.back());
  return shape;
}

DType table_dtype(const OpCall& call) { return call.tensor("weight").dtype; }

Shape one_hot_shape(const OpCall& call) {
  Shape shape = index_shape(call, "input");
  shape.push_back(call.integer("num_classes"));
  if (shape.back() == -1) {
    const Values classes = call.values_of(call.self());
    shape.back() =
        classes.empty()
            ? -1
            : static_cast<std::int64_t>(*std::max_element(classes.begin(), classes.end())) + 1;
  }
  return shape;
}

Shape searched_shape(const OpCall& call) {
  return call.self().is_tensor() ? call.shape() : Shape{};
}

Shape sought_shape(const OpCall& call) {
  return call.value("other").is_tensor() ? call.tensor("other").shape() : Shape{};
}

DType position_dtype(const OpCall& call) {
  return call.flag("out_int32") ? DType::Int32 : DType::Int64;
}

Shape nonzero_shape(const OpCall& call) {
  const Values values = call.values_of(call.self());
  return {std::ssize(values) - std::count(values.begin(), values.end(), 0.0),
          std::ssize(call.shape())};
}

std::optional<Values> nonzero_values(const OpCall& call, const Shape& /*shape*/) {
  const Values flags = call.values_of(call.self());
  Values values;
  for (std::size_t place = 0; place < flags.size(); ++place) {
    if (flags[place] != 0) {
      for (const std::int64_t coordinate :
           unravel(static_cast<std::int64_t>(place), call.shape())) {
        values.push_back(static_cast<double>(coordinate));
      }
    }
  }
  return values;
}

constexpr StrideRule kByColumns{"is column-major", [](const OpCall&, const Shape& shape) {
                                  return Layout::column_major(shape);
                                }};

// clang-format off
constexpr auto kIndexingOps = std::to_array<Op>({
  {"x,a: __getitem__", "input index", Procedure{get_item,
   "is a view, unless an index is a list or a tensor: PyTorch then keeps the input's order of axes, and NumPy stores the picked axes outermost"}},
  {"x,a: __setitem__", "input index value", Procedure{set_item, "is written in place"}},
  {"torch,x: index_select", "input dim index", ComputeRule{selected_shape, same_dtype, &kRowMajor}},
  {"torch,x: gather", "input dim index * sparse_grad?", ComputeRule{gathered_shape, same_dtype, &kRowMajor}},
  {"torch,x: take", "input index", Composite{"input.new_empty(index.shape)", "is row-major"}},
  {"np,a: take", "input other|indices dim? * mode?", Composite{R"(
picked = (input.ravel() if dim is None else input)[(slice(None),) * range(max(input.ndim, 1))[dim or 0] + (other,)]
return picked.copy())", "is row-major"}},
  {"torch,x: take_along_dim", "input indices dim?", Composite{R"(
if dim is None:
  return input.new_empty(indices.numel())
shape = list(input.shape)
shape[dim] = indices.shape[dim]
return input.new_empty(torch.broadcast_shapes(shape, indices.shape)))", "is row-major"}},
  {"np: take_along_axis", "input indices dim=-1", Composite{R"(
axes = range(input.ndim)
return input[tuple(indices if i == axes[dim] else np.arange(input.shape[i]).reshape([-1 if i == j else 1 for j in axes]) for i in axes)])",
   "keeps the order of axes of its indices"}},
  {"torch,x,x_: scatter scatter_add scatter_reduce", "input dim index src|value reduce? * include_self?", ComputeRule{scattered_shape, same_dtype, &kRowMajor}},
  {"torch,x,x_: index_add index_copy", "input dim index source * alpha?", ComputeRule{same_shape, same_dtype, &kRowMajor}},
  {"torch,x,x_: index_fill", "input dim index value", ComputeRule{same_shape, same_dtype, &kInputOrder}},
  {"torch,x,x_: index_put", "input indices values accumulate?", ComputeRule{same_shape, same_dtype, &kInputOrder}},
  {"torch,x,x_: masked_scatter", "input mask source", Composite{"input.new_empty(torch.broadcast_shapes(input.shape, mask.shape))", "is row-major"}},
  {"torch,x: masked_select", "input mask", Composite{R"(
input, mask = torch.broadcast_tensors(input, mask)
return input[mask])", "is row-major; its length is known only if the mask's values are"}},
  {"torch,x,np: argwhere", "input", ComputeRule{nonzero_shape, always<DType::Int64>, &kByColumns, nonzero_values}},
  {"torch,x,np,a: nonzero", "input * as_tuple?", Composite{R"(
if library is np:
  return tuple(np.argwhere(np.atleast_1d(input)).copy().T)
return torch.atleast_1d(input).argwhere().unbind(1) if as_tuple else input.argwhere())",
   "is column-major; its length is known only if the input's values are"}},
  {"torch,x: unique unique_consecutive np: unique", "input * sorted? return_counts?", Composite{R"(
kept, counts = [], []
items = input.reshape(-1).tolist()
if name == 'unique':
  items.sort()
for item in items:
  if not kept or item != kept[-1]:
    kept.append(item)
    counts.append(0)
  counts[-1] += 1
result = library.asarray(kept, dtype=input.dtype)
return (result, library.asarray(counts, dtype=library.int64)) if return_counts else result)",
   "is row-major; its length is known only if the input's values are"}},
  {"F: embedding", "input weight padding_idx? max_norm? norm_type? scale_grad_by_freq? sparse?", ComputeRule{embedded_shape, table_dtype, &kRowMajor}},
  {"F: one_hot", "input|tensor num_classes=-1", ComputeRule{one_hot_shape, always<DType::Int64>, &kRowMajor}},
  {"torch,x,np: bincount", "input * minlength=0", Composite{R"(
counts = [0] * max(int(input.max()) + 1, minlength)
for item in input.tolist():
  counts[item] += 1
return library.asarray(counts))", "is row-major; its length is known only if the input's values are"}},
  {"torch,x: histc", "input bins=100 min? max?", Composite{"input.new_empty(bins)", "is row-major"}},
  {"torch: bucketize", "input boundaries * out_int32? right?", ComputeRule{searched_shape, position_dtype, &kRowMajor}},
  {"torch,np: searchsorted", "input|sorted_sequence other|v side? * out_int32? right? sorter?", ComputeRule{sought_shape, position_dtype, &kRowMajor}},
  {"torch,np: isin", "input|elements other|test_elements * assume_unique? invert?", ComputeRule{searched_shape, always<DType::Bool>, &kRowMajor}},
});
// clang-format on

}  // namespace

std::span<const Op> indexing_ops() { return kIndexingOps; }

}  // namespace tenspect::op
