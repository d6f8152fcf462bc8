#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

/// Throws `Error` unless each weight and statistic that is given has the shape `wanted`.
void require_parameters(const OpCall& call, const Shape& wanted) {
  for (const std::string_view parameter : {"weight", "bias", "running_mean", "running_var"}) {
    if (call.has(parameter) && call.tensor(parameter).shape() != wanted) {
      fail("the input's shape {} needs a {} of shape {}, not {}", list_text(call.shape()),
           parameter, list_text(wanted), list_text(call.tensor(parameter).shape()));
    }
  }
}

Shape normalized_over_last_axes(const OpCall& call) {
  const Shape last = call.integers("normalized_shape");
  if (last.empty() || last.size() > call.rank() ||
      extents_between(call.shape(), call.rank() - last.size(), call.rank()) != last) {
    fail("the input's shape {} does not end in {}", list_text(call.shape()), list_text(last));
  }
  require_parameters(call, last);
  return call.shape();
}

Shape normalized_by_channel(const OpCall& call) {
  require_rank(call, 2);
  const std::int64_t channels = call.shape()[1];
  require_parameters(call, {channels});
  if (call.has("num_groups") &&
      (call.integer("num_groups") < 1 || channels % call.integer("num_groups") != 0)) {
    fail("its {} channels make no {} equal groups", channels, call.integer("num_groups"));
  }
  if (call.flag("use_input_stats") &&
      element_count_of(extents_between(call.shape(), 2, call.rank())) == 1) {
    fail("it needs more than one value for each instance");
  }
  if (call.home() == Home::Functional && call.has("num_groups") &&
      call.input().layout().element_count() == call.integer("num_groups")) {
    fail("it needs more than one value for each group");
  }
  if (call.flag("training") && call.input().layout().element_count() == channels) {
    fail("in training it needs more than one value for each channel; call eval() first");
  }
  return call.shape();
}

constexpr StrideRule kBatchNormalized{
    kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
      const Layout& input = call.input().layout();
      if (input.is_contiguous()) {
        return row_major_like(input);
      }
      return is_channels_last_contiguous(input) ? channels_last_like(input)
                                                : in_format_of(input, shape);
    }};

/// `layout.contiguous(memory_format=...)`, in the format that `model` looks to have.
Layout made_dense_like(const Layout& model, const Layout& layout) {
  return moved(layout, {DenseMove{looks_channels_last(model) ? channels_last_order(model.rank())
                                                             : row_major_order(model.rank())}});
}

constexpr StrideRule kGroupNormalized{
    kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
      return in_format_of(made_dense_like(call.input().layout(), call.input().layout()), shape);
    }};

/// It is two products, which leave their mark on the strides of unit axes.
constexpr StrideRule kRmsNormalized{
    kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
      const Layout& input = call.input().layout();
      const bool is_widened =
          call.input().dtype == DType::Float16 || call.input().dtype == DType::BFloat16;
      const std::size_t count = call.integers("normalized_shape").size();
      const Layout scale = Layout::contiguous(
          with_axes_replaced(shape, shape.size() - count, shape.size(), Shape(count, 1)));
      Layout result = iterated_layout(
          call, shape, std::array{is_widened ? torch_preserved(input) : input, scale});
      if (call.has("weight")) {
        result = iterated_layout(call, shape, std::array{result, call.tensor("weight").layout()});
      }
      return made_dense_like(input, result);
    }};

constexpr std::string_view kLossPhrase =
    "is a scalar; unreduced, it keeps its operands' order of axes";

// clang-format off
constexpr auto kNetworkOps = std::to_array<Op>({
  {"torch,F: layer_norm", "input normalized_shape weight? bias? eps?", ComputeRule{normalized_over_last_axes, inexact_dtype, &kRowMajor}},
  {"torch,F: rms_norm", "input normalized_shape weight? eps?", ComputeRule{normalized_over_last_axes, inexact_dtype, &kRmsNormalized}},
  {"F: batch_norm", "input running_mean running_var weight? bias? training? momentum? eps?", ComputeRule{normalized_by_channel, inexact_dtype, &kBatchNormalized}},
  {"torch,F: group_norm", "input num_groups weight? bias? eps?", ComputeRule{normalized_by_channel, inexact_dtype, &kGroupNormalized}},
  {"F: instance_norm", "input running_mean? running_var? weight? bias? use_input_stats=True momentum? eps?", ComputeRule{normalized_by_channel, inexact_dtype, &kRowMajor}},
  {"F: local_response_norm", "input size alpha? beta? k?", Composite{R"(
if input.ndim > 3:
  (input * input).view(*input.shape[:3], -1)
return input / input.new_empty(input.shape))", kInputOrderPhrase}},
  {"F: normalize", "input p? dim=1 eps?", Composite{"input / input.norm(2, dim, True).expand_as(input)", kInputOrderPhrase}},
  {"torch,F: dropout F: dropout1d dropout2d dropout3d", "input p? training|train=True inplace?", Composite{R"(
if not training or p == 0 or input.numel() == 0:
  return input
if p == 1 or inplace:
  return input * input.new_empty(())
if name == 'dropout':
  return input * torch.empty_like(input)
if name != 'dropout2d' and input.ndim != int(name[-2]) + 2:
  return F.dropout2d(input[None])[0]
return input * input.new_empty(*input.shape[:2], *[1] * (input.ndim - 2)))",
   kInputOrderPhrase, Following::Layouts}},
  {"F: mse_loss l1_loss smooth_l1_loss huber_loss", "input target * reduction='mean' beta? delta?", Composite{R"(
input, target = torch.broadcast_tensors(input, target)
loss = torch.empty_like(input) if name == 'huber_loss' else input - target
return loss if reduction == 'none' else loss.sum())", kLossPhrase, Following::Layouts}},
  {"F: binary_cross_entropy binary_cross_entropy_with_logits kl_div", "input target weight? * reduction='mean' pos_weight? log_target?", Composite{R"(
if name != 'kl_div' and input.shape != target.shape:
  raise ValueError(f'the input {list(input.shape)} and the target {list(target.shape)} must have one shape')
if reduction != 'none':
  return (input * target).sum()
if name == 'binary_cross_entropy':
  return torch.empty_like(input)
if name == 'kl_div':
  return target.exp() * (target - input) if log_target else target * target - target * input
return torch.empty_like(target))", kLossPhrase, Following::Layouts}},
  {"F: alpha_dropout", "input p? training? inplace?", Composite{"F.dropout(input, p, bool(training))", kInputOrderPhrase}},
  {"F: cross_entropy nll_loss", "input target weight? * ignore_index? reduction='mean' label_smoothing?", Composite{R"(
shape = input.shape[:1] + input.shape[2:] if input.ndim > 1 else ()
if target.shape != (input.shape if target.is_floating_point() else shape):
  raise ValueError(f'the input {list(input.shape)} does not fit the target {list(target.shape)}')
return input.new_empty(shape if reduction == 'none' else ()))", "is a scalar; unreduced, it is row-major"}},
});
// clang-format on

}  // namespace

std::span<const Op> network_ops() { return kNetworkOps; }

}  // namespace tenspect::op
