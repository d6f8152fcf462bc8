#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/fail.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

/// For each axis, whether the call reduces it.
std::vector<bool> reduced_axes(const OpCall& call) {
  // A lone bool is `unbiased`, as in `x.var(False)`.
  const bool names_axes = call.has("dim") && !call.value("dim").is(Kind::Bool);
  const AxisOrder axes =
      names_axes ? call.axes("dim", std::max<std::size_t>(call.rank(), 1)) : AxisOrder{};
  const bool takes_empty_list = call.is_numpy() || is_word_of("any all", call.name());
  std::vector<bool> reduced(call.rank() + 1, axes.empty() && !(names_axes && takes_empty_list));
  for (const std::size_t axis : axes) {
    reduced[axis] = true;
  }
  return reduced;
}

/// One number for each axis, less those that the result drops.
Shape without_dropped(const OpCall& call, const Shape& numbers) {
  const std::vector<bool> reduced = reduced_axes(call);
  Shape kept;
  for (std::size_t axis = 0; axis < numbers.size(); ++axis) {
    if (!reduced[axis] || call.flag("keepdim")) {
      kept.push_back(numbers[axis]);
    }
  }
  return kept;
}

Shape shape_with_axes_kept(const OpCall& call) {
  const std::vector<bool> reduced = reduced_axes(call);
  Shape shape = call.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = reduced[axis] ? 1 : shape[axis];
  }
  return shape;
}

Shape reduced_shape(const OpCall& call) {
  return without_dropped(call, shape_with_axes_kept(call));
}

using Fold = double (*)(double, double);

/// Null for an op whose values are not followed.
Fold fold_named(std::string_view name) {
  if (is_word_of("sum cumsum", name)) {
    return [](double a, double b) { return a + b; };
  }
  if (is_word_of("prod cumprod all", name)) {
    return [](double a, double b) { return a * b; };
  }
  if (is_word_of("max amax any", name)) {
    return [](double a, double b) { return a > b || std::isnan(a) ? a : b; };
  }
  return is_word_of("min amin", name)
             ? +[](double a, double b) { return a < b || std::isnan(a) ? a : b; }
             : nullptr;
}

/// For each element of the input, its group's place in a result of shape `kept`.
std::vector<std::size_t> groups_of(const OpCall& call, const Shape& kept) {
  return positions_of({call.shape(), broadcast_strides(Layout::contiguous(kept), call.shape()), 0});
}

/// Folds each group. A scan gives every running total, and a reduction the last of each group.
std::optional<Values> folded_values(const OpCall& call, const Shape& /*shape*/) {
  const Fold fold = fold_named(call.name());
  if (fold == nullptr || call.input().layout().element_count() == 0 || call.has("dtype")) {
    return std::nullopt;
  }
  const Shape kept = shape_with_axes_kept(call);
  Values running = call.values_of(call.self());
  if (is_word_of("any all", call.name())) {
    std::replace_if(
        running.begin(), running.end(), [](double value) { return value != 0; }, 1);
  }
  Values totals(static_cast<std::size_t>(element_count_of(kept)));
  std::vector<bool> is_started(totals.size());
  const std::vector<std::size_t> groups = groups_of(call, kept);
  for (std::size_t place = 0; place < running.size(); ++place) {
    const std::size_t group = groups[place];
    running[place] = totals[group] =
        is_started[group] ? fold(totals[group], running[place]) : running[place];
    is_started[group] = true;
  }
  return call.name().starts_with("cum") ? running : totals;
}

AxisOrder iterated_order(const OpCall& call) {
  return numpy_operand_order(call.shape(), {&call.input().layout().strides(), 1});
}

constexpr StrideRule kNumpyReduced{
    kInputOrderPhrase, [](const OpCall& call, const Shape& shape) {
      return Layout(
          shape,
          without_dropped(call,
                          dense_layout(shape_with_axes_kept(call), iterated_order(call)).strides()),
          0);
    }};

constexpr StrideRule kNumpyScanned{kInputOrderPhrase, [](const OpCall& call, const Shape& shape) {
                                     return call.has("dim") && call.rank() > 0
                                                ? dense_layout(shape, iterated_order(call))
                                                : Layout::contiguous(shape);
                                   }};

/// Without an axis, NumPy works on the flattened array.
Shape shape_along_axis(const OpCall& call) {
  if (call.is_numpy() && !call.has("dim")) {
    return {call.input().layout().element_count()};
  }
  if (call.has("dim")) {
    static_cast<void>(resolve_axis(call.integer("dim"), std::max<std::size_t>(call.rank(), 1)));
  }
  return call.is_numpy() && call.rank() == 0 ? Shape{1} : call.shape();
}

Shape top_shape(const OpCall& call) {
  Shape shape = call.rank() == 0 ? Shape{1} : call.shape();
  std::int64_t& extent = shape[resolve_axis(call.integer("dim"), shape.size())];
  if (call.integer("k") > extent) {
    fail("k is {}, and that axis has {}", call.integer("k"), extent);
  }
  extent = call.integer("k");
  shape.resize(call.rank());
  return shape;
}

Shape kth_shape(const OpCall& call) {
  static_cast<void>(top_shape(call));
  return reduced_shape(call);
}

DType mean_dtype(const OpCall& call) {
  return call.is_numpy() ? quotient_dtype(call) : inexact_dtype(call);
}

DType spread_dtype(const OpCall& call) { return part_dtype(mean_dtype(call)); }

DType truth_dtype(const OpCall& call) {
  return same_dtype(call) == DType::UInt8 ? DType::UInt8 : DType::Bool;
}

constexpr ComputeRule reduction(DTypeRule dtype, const StrideRule* strides = &kRowMajor) {
  return {reduced_shape, dtype, strides, folded_values};
}

template <ShapeRule Extents, const StrideRule* Strides>
Value with_indices(const OpCall& call) {
  const Value values = call.emit(ComputeRule{Extents, same_dtype, Strides});
  return call.heap().named_tuple(
      {"values", "indices"},
      {values, call.emit(ComputeRule{Extents, always<DType::Int64>, Strides})});
}

/// PyTorch's `max`, `min` and `median`: of everything, along an axis, or of two tensors.
Value extreme(const OpCall& call) {
  if (call.value("dim").is_tensor()) {
    return call.apply(call.name() == "max" ? "torch.maximum" : "torch.minimum",
                      {call.self(), call.value("dim")});
  }
  return call.has("dim") ? with_indices<reduced_shape, &kRowMajor>(call)
                         : call.emit(reduction(same_dtype));
}

constexpr ComputeRule kPositions{reduced_shape, always<DType::Int64>, &kRowMajor};

/// Code inverts a permutation so. The order of ties depends on the library's sort.
std::optional<Values> sorting_indices(const OpCall& call, const Shape& /*shape*/) {
  std::map<double, double> positions;
  for (const double key : call.values_of(call.self())) {
    if (call.rank() != 1 || std::isnan(key) ||
        !positions
             .emplace(call.flag("descending") ? -key : key, static_cast<double>(positions.size()))
             .second) {
      return std::nullopt;
    }
  }
  Values indices;
  for (const auto& [key, position] : positions) {
    indices.push_back(position);
  }
  return indices;
}

// clang-format off
constexpr auto kReducingOps = std::to_array<Op>({
  {"torch,x: sum nansum prod", "input dim? keepdim? * dtype?", reduction(sum_dtype)},
  {"np,a: sum prod", "input dim? dtype? * keepdim?", reduction(sum_dtype, &kNumpyReduced)},
  {"torch,x: mean nanmean", "input dim? keepdim? * dtype?", reduction(mean_dtype)},
  {"np,a: mean", "input dim? dtype? * keepdim?", reduction(mean_dtype, &kNumpyReduced)},
  {"torch,x: var std", "input dim? unbiased? keepdim? * correction?", reduction(spread_dtype)},
  {"np,a: var std", "input dim? * ddof? keepdim?", Composite{
   "abs(input - input.mean(dim, keepdims=True)).sum(dim, keepdims=bool(keepdim))", kInputOrderPhrase, Following::Layouts}},
  {"torch: var_mean std_mean", "input dim? unbiased? keepdim? * correction?", Composite{
   "input.var(dim, keepdim=bool(keepdim)), input.var(dim, keepdim=bool(keepdim))", "is row-major"}},
  {"torch,x: amax amin", "input dim? keepdim?", reduction(same_dtype)},
  {"np,a: max min np: amax amin", "input dim? * keepdim?", reduction(same_dtype, &kNumpyReduced)},
  {"torch,x: any all", "input dim? keepdim?", reduction(truth_dtype)},
  {"np,a: any all", "input dim? * keepdim?", reduction(always<DType::Bool>, &kNumpyReduced)},
  {"torch,x: logsumexp torch: special.logsumexp", "input dim keepdim?", reduction(float_dtype)},
  {"torch,x: norm torch: linalg.norm linalg.vector_norm", "input p|ord? dim? keepdim? * dtype?", reduction(spread_dtype)},
  {"np: linalg.norm", "input ord? dim? keepdim?", Composite{
   "(abs(input) / 1).sum(dim, keepdims=bool(keepdim))", kInputOrderPhrase, Following::Layouts}},
  {"torch,x,np,a: argmax argmin", "input dim? keepdim?", kPositions},
  {"torch,x: trace", "input", Composite{"input.diagonal().sum()", "is a scalar"}},
  {"torch,x: count_nonzero", "input dim?", kPositions},
  {"torch,x: max min", "input dim|other? keepdim?", Procedure{extreme, "is row-major; of two tensors, it keeps their order of axes"}},
  {"torch,x: median", "input dim? keepdim?", Procedure{extreme, "is row-major"}},
  {"torch,x: mode", "input dim=-1 keepdim?", Procedure{with_indices<reduced_shape, &kRowMajor>, "is row-major"}},
  {"torch,x: kthvalue", "input k dim=-1 keepdim?", Procedure{with_indices<kth_shape, &kRowMajor>, "is row-major"}},
  {"torch,x,x_: cumsum cumprod", "input dim * dtype?", ComputeRule{shape_along_axis, sum_dtype, &kRowMajor, folded_values}},
  {"np,a: cumsum cumprod", "input dim? dtype?", ComputeRule{shape_along_axis, sum_dtype, &kNumpyScanned, folded_values}},
  {"torch,x: cummax cummin", "input dim", Procedure{with_indices<shape_along_axis, &kRowMajor>, "is row-major"}},
  {"torch,x,F: softmax log_softmax F: softmin torch,x: logcumsumexp torch: special.softmax", "input dim? dtype? * _stacklevel?",
   ComputeRule{shape_along_axis, inexact_dtype, &kRowMajor}},
  {"F: gumbel_softmax", "input|logits tau? hard? eps? dim=-1", ComputeRule{shape_along_axis, inexact_dtype, &kRowMajor}},
  {"torch,x: sort", "input dim=-1 descending? * stable?", Procedure{with_indices<shape_along_axis, &kInputOrder>, kInputOrderPhrase}},
  {"torch,x: argsort", "input dim=-1 descending? stable?", ComputeRule{shape_along_axis, always<DType::Int64>, &kInputOrder, sorting_indices}},
  {"np: sort", "input dim=-1 kind?", Composite{"input.flatten() if dim is None else np.empty_like(input)", kInputOrderPhrase, Following::Layouts}},
  {"np,a: argsort", "input dim=-1 kind?", ComputeRule{shape_along_axis, always<DType::Int64>, &kRowMajor, sorting_indices}},
  {"torch,x: topk", "input k dim=-1 largest? sorted?", Procedure{with_indices<top_shape, &kRowMajor>, "is row-major"}},
  {"torch,x,np: diff", "input n=1 dim=-1 prepend? append?", Composite{R"(
parts = [x for x in (prepend, input, append) if x is not None]
x = library.concatenate(parts, dim) if len(parts) > 1 else input
before = (slice(None),) * range(x.ndim)[dim]
for _ in range(n):
  later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
  x = later != earlier if x.dtype == torch.bool else later - earlier
return x)", kInputOrderPhrase}},
});
// clang-format on

}  // namespace

std::span<const Op> reducing_ops() { return kReducingOps; }

}  // namespace tenspect::op
