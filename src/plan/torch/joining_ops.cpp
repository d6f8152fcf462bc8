#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

constexpr std::string_view kJoinedPhrase =
    "is channels-last if every input looks so, and else row-major";
constexpr std::string_view kNumpyJoinedPhrase = "keeps the order of axes on which its inputs agree";

/// PyTorch lets a tensor of shape [0] join any other.
bool is_placeholder(const OpCall& call, const Layout& part) {
  return !call.is_numpy() && part.shape() == Shape{0};
}

Layout joined_layout(const OpCall& call, const std::vector<Layout>& parts, const Shape& first,
                     std::size_t axis) {
  Shape shape = with_axes_replaced(first, axis, axis + 1, {0});
  for (const Layout& part : parts) {
    if (is_placeholder(call, part)) {
      continue;
    }
    if (part.rank() != first.size() ||
        with_axes_replaced(part.shape(), axis, axis + 1, {first[axis]}) != first) {
      fail("the shapes {} and {} may differ only on axis {}", list_text(first),
           list_text(part.shape()), axis);
    }
    shape[axis] = checked_add(shape[axis], part.shape()[axis]);
  }
  if (call.is_numpy()) {
    return dense_layout(shape, numpy_joined_order(parts));
  }
  return std::all_of(parts.begin(), parts.end(), looks_channels_last)
             ? in_format_of(parts.front(), shape)
             : Layout::contiguous(shape);
}

std::optional<Values> joined_values(const OpCall& call, const std::vector<Value>& tensors,
                                    const Shape& shape, std::size_t axis) {
  const auto is_known = [&](Value tensor) { return call.graph().has_values(tensor.as_node()); };
  if (element_count_of(shape) > kMostKnownElements ||
      !std::all_of(tensors.begin(), tensors.end(), is_known)) {
    return std::nullopt;
  }
  std::vector<Values> rows(static_cast<std::size_t>(
      element_count_of(shape) == 0 ? 0 : element_count_of(extents_between(shape, 0, axis))));
  for (const Value tensor : tensors) {
    const Values own = call.values_of(tensor);
    for (std::size_t place = 0; place < own.size(); ++place) {
      rows[place / (own.size() / rows.size())].push_back(own[place]);
    }
  }
  Values values;
  for (const Values& row : rows) {
    values.insert(values.end(), row.begin(), row.end());
  }
  return values;
}

Layout stacked_layout(const OpCall& call, std::vector<Layout> parts, std::size_t axis) {
  const Shape each = parts.front().shape();
  for (const Layout& part : parts) {
    if (part.shape() != each) {
      fail("it needs equal shapes, and has {} and {}", list_text(each), list_text(part.shape()));
    }
  }
  if (!call.is_numpy() && axis < each.size() && each != Shape{0}) {
    return moved(joined_layout(call, parts, each, axis),
                 {ReshapeMove{with_axes_replaced(each, axis, axis, {std::ssize(parts)})}});
  }
  for (Layout& part : parts) {
    part = part.unsqueezed(axis);
  }
  return joined_layout(call, parts, parts.front().shape(), axis);
}

/// `cat` and `stack`.
Value join(const OpCall& call) {
  if (!call.has("dim") || (call.is_numpy() && call.self().is_tensor())) {
    fail(ErrorKind::Unsupported, "it is planned only for a list or tuple, along an axis");
  }
  const std::vector<Value> tensors = call.tensors("tensors");
  std::vector<Layout> parts;
  DType dtype = call.node_of(tensors.front()).dtype;
  for (const Value tensor : tensors) {
    parts.push_back(call.node_of(tensor).layout());
    dtype = promoted(call, dtype, call.node_of(tensor).dtype);
  }
  Computed result{{},
                  call.has("dtype") ? dtype_named(call, call.value("dtype")) : dtype,
                  call.is_numpy() ? kNumpyJoinedPhrase : kJoinedPhrase};
  const auto first = std::find_if_not(
      parts.begin(), parts.end(), [&](const Layout& part) { return is_placeholder(call, part); });
  if (call.name() == "stack") {
    result.axis = resolve_axis(call.integer("dim"), parts.front().rank() + 1);
    result.layout = stacked_layout(call, parts, result.axis);
  } else if (first == parts.end()) {
    result.layout = Layout::contiguous({0});
  } else {
    result.axis = resolve_axis(call.integer("dim"), first->rank());
    result.layout = joined_layout(call, parts, first->shape(), result.axis);
  }
  result.values = joined_values(call, tensors, result.layout.shape(), result.axis);
  return call.emit(result);
}

/// The input's shape and the counts, each with leading 1s to make their lengths equal.
std::array<Shape, 2> aligned_repeats(const OpCall& call) {
  Shape counts = call.integers("repeats");
  if (call.name() == "repeat" && counts.size() < call.rank()) {
    fail("it gives {} counts, fewer than the rank, {}", counts.size(), call.rank());
  }
  Shape shape = call.shape();
  const std::size_t rank = std::max(counts.size(), shape.size());
  counts.insert(counts.begin(), rank - counts.size(), 1);
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return {shape, counts};
}

Shape tiled_shape(const OpCall& call) {
  auto [shape, counts] = aligned_repeats(call);
  std::transform(shape.begin(), shape.end(), counts.begin(), shape.begin(), checked_multiply);
  return shape;
}

std::optional<Values> tiled_values(const OpCall& call, const Shape& shape) {
  const Layout own = Layout::contiguous(aligned_repeats(call).front());
  const Values stored = call.values_of(call.self());
  Values values;
  for (std::int64_t place = 0; place < element_count_of(shape); ++place) {
    Index index = unravel(place, shape);
    std::transform(index.begin(), index.end(), own.shape().begin(), index.begin(), std::modulus());
    values.push_back(stored.at(static_cast<std::size_t>(own.position_of(index))));
  }
  return values;
}

constexpr StrideRule kNumpyTiled{
    "is row-major, unless nothing is repeated", [](const OpCall& call, const Shape& shape) {
      if (element_count_of(shape) != call.input().layout().element_count()) {
        return Layout::contiguous(shape);
      }
      return moved(numpy_kept(call.input().layout()), {ReshapeMove{shape}});
    }};

/// The shape whose elements `repeat_interleave` repeats, and the axis along which.
struct Interleaving {
  Shape shape;
  std::size_t axis = 0;
};

Interleaving interleaving_of(const OpCall& call) {
  return call.has("dim") && (call.rank() > 0 || !call.is_numpy())
             ? Interleaving{call.shape(), call.axis("dim")}
             : Interleaving{{call.input().layout().element_count()}, 0};
}

Shape interleaved_shape(const OpCall& call) {
  auto [shape, axis] = interleaving_of(call);
  if (call.has("output_size")) {
    shape[axis] = call.integer("output_size");
    return shape;
  }
  const std::vector<std::int64_t> counts = call.integers("repeats");
  if (counts.size() != 1 && std::ssize(counts) != shape[axis]) {
    fail("it has {} counts for an axis of {}", counts.size(), shape[axis]);
  }
  shape[axis] = counts.size() == 1
                    ? checked_multiply(shape[axis], counts.front())
                    : std::accumulate(counts.begin(), counts.end(), std::int64_t{0}, checked_add);
  return shape;
}

std::optional<Values> interleaved_values(const OpCall& call, const Shape& shape) {
  if (shape.size() != 1) {
    return std::nullopt;
  }
  const Values stored = call.values_of(call.self());
  const std::vector<std::int64_t> counts = call.each("repeats", stored.size());
  Values values;
  for (std::size_t place = 0; place < stored.size(); ++place) {
    if (counts[place] < 0 || counts[place] > shape.front() - std::ssize(values)) {
      fail("the counts {} do not make {} elements", excerpt(list_text(counts)), shape.front());
    }
    values.insert(values.end(), static_cast<std::size_t>(counts[place]), stored[place]);
  }
  return std::ssize(values) == shape.front() ? std::optional(values) : std::nullopt;
}

Shape padded_shape(const OpCall& call) {
  const std::vector<std::int64_t> pad = call.list("pad");
  const std::string_view mode = call.word("mode");
  const std::size_t axes = pad.size() / 2;
  if (!is_word_of("constant reflect replicate circular", mode)) {
    fail("unknown mode '{}'", excerpt(mode));
  }
  if (pad.size() % 2 != 0 || axes > call.rank() ||
      (mode != "constant" && (axes > 3 || axes + 1 > call.rank() || axes + 2 < call.rank()))) {
    fail("the {} padding {} does not fit rank {}", mode, list_text(pad), call.rank());
  }
  Shape shape = call.shape();
  for (std::size_t place = 0; place < axes; ++place) {
    std::int64_t& extent = shape[shape.size() - 1 - place];
    const auto [least, most] = std::minmax(pad[2 * place], pad[2 * place + 1]);
    if ((mode == "reflect" && most >= extent) || (mode == "circular" && most > extent) ||
        (mode == "constant" && least < -extent)) {
      fail("the {} padding {} is too wide for an axis of {}", mode, list_text(pad), extent);
    }
    extent = checked_add(extent, checked_add(least, most));
  }
  return shape;
}

constexpr StrideRule kPadded{
    kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
      const std::vector<std::int64_t> pad = call.list("pad");
      const Layout& input = call.input().layout();
      if (call.word("mode") != "constant") {
        return call.word("mode") != "circular" ? in_format_of(input, shape)
                                               : Layout::contiguous(shape);
      }
      // Padding that adds nothing is a clone of what is left.
      const bool adds =
          std::any_of(pad.begin(), pad.end(), [](std::int64_t width) { return width > 0; });
      return adds ? in_format_of(input, shape) : torch_preserved({shape, input.strides(), 0});
    }};

std::optional<Values> padded_values(const OpCall& call, const Shape& shape) {
  const std::vector<std::int64_t> pad = call.list("pad");
  if (shape.size() != 1 || pad.size() != 2 || call.word("mode") != "constant" ||
      std::min(pad[0], pad[1]) < 0) {
    return std::nullopt;
  }
  Values values =
      call.values_of(call.has("value") ? call.value("value") : Value::integer(0), shape);
  const Values own = call.values_of(call.self());
  std::copy(own.begin(), own.end(), values.begin() + pad[0]);
  return values;
}

Shape matrices_shape(const OpCall& call) {
  require_rank(call, 2);
  return call.shape();
}

// clang-format off
constexpr auto kJoiningOps = std::to_array<Op>({
  {"torch: cat concat concatenate stack", "tensors dim=0", Procedure{join, kJoinedPhrase}},
  {"np: concatenate concat stack", "tensors|arrays dim=0 * dtype?", Procedure{join, kNumpyJoinedPhrase}},
  {"torch,np: hstack vstack dstack column_stack torch: row_stack", "tensors|tup", Composite{R"(
name = name.replace('row_', 'v')
raise_rank = {'v': library.atleast_2d, 'd': library.atleast_3d}.get(name[0], library.atleast_1d)
parts = [raise_rank(x) for x in tensors]
if name == 'column_stack':
  parts = [x.reshape(-1, 1) if x.ndim == 1 else x for x in parts]
return library.concatenate(parts, {'v': 0, 'd': 2}.get(name[0], min(1, parts[0].ndim - 1))))", "is that of cat"}},
  {"np: resize", "input new_shape", Composite{"np.empty(new_shape, input.dtype)", "is row-major"}},
  {"torch: nn.utils.rnn.pad_sequence", "sequences batch_first? padding_value? padding_side?", Composite{R"(
extents = len(sequences), max(len(x) for x in sequences)
return sequences[0].new_empty(*(extents if batch_first else extents[::-1]), *sequences[0].shape[1:]))", "is row-major"}},
  {"np: append", "input other|values dim?", Composite{
   "np.concatenate([input.ravel(), np.ravel(other)]) if dim is None else np.concatenate([input, other], dim)", kNumpyJoinedPhrase}},
  {"x: repeat torch,x: tile", "input *repeats|dims", ComputeRule{tiled_shape, same_dtype, &kRowMajor, tiled_values}},
  {"np: tile", "input repeats|reps", ComputeRule{tiled_shape, same_dtype, &kNumpyTiled, tiled_values}},
  {"torch,x: repeat_interleave np,a: repeat", "input repeats dim? * output_size?",
   ComputeRule{interleaved_shape, same_dtype, &kRowMajor, interleaved_values}},
  {"torch,x: roll", "input shifts dims?", Composite{R"(
shifts, dims = [[n] if isinstance(n, int) else n for n in (shifts, [] if dims is None else dims)]
if len(shifts) != max(len(dims), 1):
  raise ValueError(f'roll has {len(shifts)} shifts for {len(dims)} axes')
if not dims:
  return input.new_empty(input.shape)
for shift, dim in zip(shifts, dims):
  extent = input.shape[dim]
  start = -shift % max(extent, 1)
  input = torch.cat([input.narrow(dim, start, extent - start), input.narrow(dim, 0, start)], dim)
return input)", kInputFormatPhrase}},
  {"np: roll", "input shift dim?", Composite{"np.empty_like(input, order='C' if dim is None else 'K')", kInputOrderPhrase}},
  {"F: pad", "input pad mode='constant' value?", ComputeRule{padded_shape, same_dtype, &kPadded, padded_values}},
  {"np: pad", "input pad_width mode? **", Composite{R"(
widths = np.broadcast_to(pad_width, (input.ndim, 2)).tolist()
shape = [extent + before + after for extent, (before, after) in zip(input.shape, widths)]
return np.empty(shape, input.dtype, 'F' if input.flags.f_contiguous and not input.flags.c_contiguous else 'C'))",
   "is column-major if its input is, and else row-major"}},
  {"torch,x,x_: tril triu x_: fill_diagonal", "input diagonal|fill_value?", ComputeRule{matrices_shape, same_dtype, &kRowMajor}},
  {"np: tril triu", "input k?", Composite{"np.where(np.empty((input.shape * 2)[-2:], bool), input, np.empty(1, input.dtype))", "keeps the order of its input's batch axes"}},
  {"torch,x: diag_embed", "input offset=0", Composite{"input.new_empty(*input.shape[:-1], *[input.shape[-1] + abs(offset)] * 2)", "is row-major"}},
  {"torch,x,np: diag", "input diagonal|k=0", Composite{R"(
if input.ndim not in (1, 2):
  raise ValueError(f'diag needs rank 1 or 2, not {input.ndim}')
if input.ndim == 2 and library is np:
  return input.diagonal(diagonal)
shape = [len(input) + abs(diagonal)] * 2 if input.ndim == 1 else input.diagonal(diagonal).shape
return library.empty(shape, dtype=input.dtype))", "is row-major; in NumPy, a matrix gives a view"}},
  {"np: meshgrid", "...tensors indexing='xy' sparse? copy=True", Composite{R"(
order = list(range(len(tensors)))
if indexing == 'xy' and len(order) > 1:
  order[:2] = [1, 0]
grids = [np.reshape(x, [-1 if i == j else 1 for j in order]) for i, x in enumerate(tensors)]
return tuple(x.copy() if copy else x for x in (grids if sparse else np.broadcast_arrays(*grids))))", "is row-major"}},
  {"torch: cartesian_prod", "...tensors", Composite{
   "tensors[0] if len(tensors) == 1 else torch.stack([x.flatten() for x in torch.meshgrid(*tensors)], 1)", "is row-major"}},
});
// clang-format on

}  // namespace

std::span<const Op> joining_ops() { return kJoiningOps; }

}  // namespace tenspect::op
