#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/einsum.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

/// All but the last two extents.
Shape batch_of(const Shape& shape) {
  return extents_between(shape, 0, shape.size() - std::min<std::size_t>(shape.size(), 2));
}

Shape matmul_of(const Shape& left, const Shape& right) {
  if (left.empty() || right.empty()) {
    fail("the shapes {} and {} do not multiply: one is a scalar", list_text(left),
         list_text(right));
  }
  const std::int64_t rows = right[right.size() - std::min<std::size_t>(right.size(), 2)];
  if (left.back() != rows) {
    fail("the shapes {} and {} do not multiply: {} against {}", list_text(left), list_text(right),
         left.back(), rows);
  }
  Shape shape;
  try {
    shape = broadcast_shapes(batch_of(left), batch_of(right));
  } catch (const Error&) {
    fail("the shapes {} and {} do not multiply: their batch axes differ", list_text(left),
         list_text(right));
  }
  if (left.size() > 1) {
    shape.push_back(left[left.size() - 2]);
  }
  if (right.size() > 1) {
    shape.push_back(right.back());
  }
  return shape;
}

Shape product_shape(const OpCall& call) {
  struct Ranks {
    std::string_view names;
    std::size_t left;
    std::size_t right;
  };
  constexpr auto kRanks = std::to_array<Ranks>(
      {{"mm addmm", 2, 2}, {"bmm baddbmm", 3, 3}, {"mv", 2, 1}, {"dot", 1, 1}});
  const Shape& left = call.tensor(call.has("left") ? "left" : "input").shape();
  const Shape& right = call.tensor("other").shape();
  for (const Ranks& ranks : kRanks) {
    if (is_word_of(ranks.names, call.name()) &&
        (left.size() != ranks.left || right.size() != ranks.right ||
         batch_of(left) != batch_of(right))) {
      fail("it needs ranks {} and {}{}, not the shapes {} and {}", ranks.left, ranks.right,
           ranks.left == 3 ? " with one batch" : "", list_text(left), list_text(right));
    }
  }
  Shape shape = matmul_of(left, right);
  if (call.has("left")) {
    require_broadcast(call.shape(), shape);
  }
  return shape;
}

/// A matrix that needs a gradient multiplies a batch in one `mm`, whose result is transposed back.
/// That shows only in the strides of unit axes.
constexpr StrideRule kTorchProduct{
    "is row-major", [](const OpCall& call, const Shape& shape) {
      const Shape& right = call.tensor("other").shape();
      const bool is_squeezed =
          call.rank() == 3 && right.size() == 3 && call.shape().front() == 1 && right.front() != 1;
      if (!requires_grad(call.self()) || right.size() < 3 || (call.rank() != 2 && !is_squeezed)) {
        return Layout::contiguous(shape);
      }
      const Layout swapped = column_major_matrices(shape);
      return swapped.is_contiguous() ? swapped : Layout::contiguous(shape);
    }};

constexpr StrideRule kNumpyProduct{
    "keeps the order of its operands' batch axes, and its matrices are row-major",
    [](const OpCall& call, const Shape& shape) {
      const Shape batch =
          broadcast_shapes(batch_of(call.shape()), batch_of(call.tensor("other").shape()));
      std::vector<Strides> strides;
      for (const Layout& operand : {call.input().layout(), call.tensor("other").layout()}) {
        strides.push_back(broadcast_strides(
            {batch_of(operand.shape()), batch_of(operand.strides()), operand.offset()}, batch));
      }
      AxisOrder order = numpy_operand_order(batch, strides);
      while (order.size() < shape.size()) {
        order.push_back(order.size());
      }
      return dense_layout(shape, order);
    }};

Shape linear_shape(const OpCall& call) {
  require_rank(call, 1);
  const Shape& weight = call.tensor("weight").shape();
  if (weight.empty() || weight.size() > 2 || weight.back() != call.shape().back()) {
    fail("the input's shape {} does not fit a weight of shape {}: their last extents must be equal",
         list_text(call.shape()), list_text(weight));
  }
  Shape shape = with_axes_replaced(call.shape(), call.rank() - 1, call.rank(),
                                   extents_between(weight, 0, weight.size() - 1));
  if (call.has("bias")) {
    require_broadcast(call.tensor("bias").shape(), shape);
  }
  return shape;
}

Shape attention_shape(const OpCall& call) {
  const Shape& query = call.shape();
  Shape key = call.tensor("key").shape();
  Shape value = call.tensor("value").shape();
  if (std::min({query.size(), key.size(), value.size()}) < 2 || query.back() != key.back() ||
      key[key.size() - 2] != value[value.size() - 2]) {
    fail("the query {}, key {} and value {} do not fit", list_text(query), list_text(key),
         list_text(value));
  }
  for (Shape* shared : {&key, &value}) {
    if (call.flag("enable_gqa") && std::min(query.size(), shared->size()) > 2) {
      std::int64_t& heads = (*shared)[shared->size() - 3];
      heads = heads > 0 && query[query.size() - 3] % heads == 0 ? query[query.size() - 3] : heads;
    }
  }
  std::swap(key.back(), key[key.size() - 2]);
  const Shape scores = matmul_of(query, key);
  if (call.has("attn_mask")) {
    require_broadcast(call.tensor("attn_mask").shape(), scores);
  }
  return matmul_of(scores, value);
}

/// Whether PyTorch picks its flash kernel for the CPU, rather than two `matmul`s.
bool uses_flash_kernel(const OpCall& call) {
  for (const std::string_view parameter : {"query", "key", "value"}) {
    const Layout& layout = call.tensor(parameter).layout();
    if (layout.rank() != 4 || layout.strides().back() != 1 || layout.element_count() == 0 ||
        layout.shape()[0] != call.shape()[0] || layout.shape()[3] != call.shape()[3] ||
        (layout.shape()[1] != call.shape()[1] && !call.flag("enable_gqa"))) {
      return false;
    }
  }
  const Value mask = call.value("attn_mask");
  const bool takes_mask =
      mask.is_none() || (!requires_grad(mask) && (call.node_of(mask).shape().size() == 2 ||
                                                  call.node_of(mask).shape().size() == 4));
  return takes_mask && call.real("dropout_p") == 0;
}

constexpr std::string_view kAttentionPhrase =
    "follows its query; it is row-major with dropout, at a rank other than 4, with values of "
    "another width, "
    "with a last stride other than 1, or with a mask that needs a gradient or has rank 3";

Value attention(const OpCall& call) {
  const Shape shape = attention_shape(call);
  if (uses_flash_kernel(call)) {
    return call.emit({torch_preserved(call.input().layout()), inexact_dtype(call),
                      "keeps its query's order of axes"});
  }
  return call.emit({Layout::contiguous(shape), inexact_dtype(call), kRowMajor.phrase});
}

constexpr ComputeRule kProduct{product_shape, matching_dtype, &kRowMajor};

// clang-format off
constexpr auto kProductOps = std::to_array<Op>({
  {"torch,x: matmul torch: linalg.matmul", "input other", ComputeRule{product_shape, matching_dtype, &kTorchProduct}},
  {"torch,x: mm bmm mv dot", "input other|mat2|vec|tensor", kProduct},
  {"np: matmul", "input other", ComputeRule{product_shape, common_dtype, &kNumpyProduct}},
  {"torch,x,x_: addmm baddbmm", "input left|mat1|batch1 other|mat2|batch2 * beta? alpha?", kProduct},
  {"F: linear", "input weight bias?", ComputeRule{linear_shape, matching_dtype, &kRowMajor}},
  {"F: grouped_mm torch: _grouped_mm", "input|mat_a other|mat_b offs? bias? out_dtype?", Composite{R"(
if input.shape[-1] != other.shape[-2]:
  raise ValueError(f'the shapes {list(input.shape)} and {list(other.shape)} do not multiply')
groups = [] if input.ndim != other.ndim else [len(input if offs is None else offs)]
per_block = 16 // input.element_size()
width = -(other.shape[-1] // -per_block) * per_block
return input.new_empty(*groups, input.shape[-2], width)[..., :other.shape[-1]])", "is row-major, with rows padded to 16 bytes"}},
  {"F: bilinear", "input|input1 other|input2 weight bias?", Composite{"F.linear(input, weight[:, :, 0]) + F.linear(other, weight[:, 0])", "is row-major"}},
  {"torch,x,np: outer torch,x: ger", "input other|vec2", Composite{R"(
if library is torch and (input.ndim, other.ndim) != (1, 1):
  raise ValueError(f'it needs two vectors, not the shapes {list(input.shape)} and {list(other.shape)}')
return input.reshape(-1, 1) * other.reshape(-1))", "is row-major"}},
  {"torch,np: tensordot", "input other dims|axes=2", Composite{R"(
left, right = (range(-dims, 0), range(dims)) if isinstance(dims, int) else [[d] if isinstance(d, int) else d for d in dims]
if [input.shape[i] for i in left] != [other.shape[i] for i in right]:
  raise ValueError(f'the shapes {list(input.shape)} and {list(other.shape)} differ on the axes to sum')
def kept(x, summed):
  return [n for i, n in enumerate(x.shape) if i not in summed and i - x.ndim not in summed]
dtype = (library.empty(0, dtype=input.dtype) * library.empty(0, dtype=other.dtype)).dtype
return library.empty(kept(input, left) + kept(other, right), dtype=dtype))", "is row-major"}},
  {"np,a: dot", "input other", Composite{
   "np.tensordot(input, other, (-1, max(other.ndim - 2, 0))) if np.ndim(input) and np.ndim(other) else input * other", "is row-major"}},
  {"torch,np: einsum", "equation ...operands optimize?", Procedure{einsum,
   "is a view if one operand is only reordered; else PyTorch stores the batch axes, one operand's and the other's, and NumPy keeps their order"}},
  {"torch: cdist", "input|x1 other|x2 p? compute_mode?", Composite{"input @ other.mT", "is row-major"}},
  {"torch,x: cross torch: linalg.cross", "input other dim?", Composite{"input.new_empty(torch.broadcast_shapes(input.shape, other.shape))", "is row-major"}},
  {"torch,F: cosine_similarity", "input|x1 other|x2 dim=1 eps?", Composite{"(input * other).sum(dim)", "is row-major", Following::Layouts}},
  {"torch: lstm gru rnn_tanh rnn_relu", "input hx params has_biases num_layers dropout train bidirectional batch_first", Composite{R"(
if input.ndim not in (2, 3) or input.shape[-1] != params[0].shape[1]:
  raise ValueError(f"the input's shape {list(input.shape)} does not fit a weight of shape {list(params[0].shape)}")
swaps = batch_first and input.ndim == 3
steps = input.transpose(0, 1) if swaps else input
directions = 1 + bidirectional
widths = [params[1].shape[1]] + [len(params[1]) // 4] * (name == 'lstm')
shapes = [(num_layers * directions, *steps.shape[1:-1], width) for width in widths]
for state, shape in zip([] if hx is None else hx if name == 'lstm' else [hx], shapes):
  if state.shape != shape:
    raise ValueError(f'the state must have shape {list(shape)}, not {list(state.shape)}')
output = input.new_empty(*steps.shape[:-1], directions * widths[0])
return output.transpose(0, 1) if swaps else output, *[input.new_empty(shape) for shape in shapes])",
   "stores the sequence outermost, even under batch_first"}},
  {"F: scaled_dot_product_attention", "query key value attn_mask? dropout_p=0 is_causal? * scale? enable_gqa?", Procedure{attention, kAttentionPhrase}},
  {"F: multi_head_attention_forward",
   "query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias bias_k bias_v add_zero_attn dropout_p out_proj_weight "
   "out_proj_bias training=True key_padding_mask? need_weights=True attn_mask? use_separate_proj_weight? q_proj_weight? k_proj_weight? "
   "v_proj_weight? static_k? static_v? average_attn_weights=True is_causal?", Composite{R"(
if query.ndim not in (2, 3) or key.shape[:-1] != value.shape[:-1] or query.shape[1:-1] != key.shape[1:-1]:
  raise ValueError(f'the query {list(query.shape)}, key {list(key.shape)} and value {list(value.shape)} do not fit')
weights = (q_proj_weight, k_proj_weight, v_proj_weight) if use_separate_proj_weight else in_proj_weight.chunk(3)
projected = [F.linear(x, weight) for x, weight in zip((query, key, value), weights)]
output = F.linear(projected[0], out_proj_weight)
if not need_weights:
  return output, None
length = (len(key) if static_k is None else static_k.shape[1]) + (bias_k is not None) + bool(add_zero_attn)
heads = [] if average_attn_weights else [num_heads]
return output, query.new_empty(*query.shape[1:-1], *heads, len(query), length))", "is row-major, with the sequence outermost"}},
});
// clang-format on

}  // namespace

std::span<const Op> product_ops() { return kProductOps; }

}  // namespace tenspect::op
