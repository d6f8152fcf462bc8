#include "plan/torch/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>

#include "base/text.hpp"
#include "plan/torch/composites.hpp"
#include "plan/torch/op_table.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

constexpr std::string_view kConvolutionSetup = R"(
if in_channels % groups or out_channels % groups:
  raise ValueError(f'{in_channels} and {out_channels} channels make no {groups} equal groups')
self.transposed = getattr(self, 'transposed', 'Transpose' in '$n')
self.output_padding = output_padding if self.transposed else 0
for key in ('kernel_size', 'stride', 'padding', 'dilation', 'output_padding'):
  given = getattr(self, key)
  if not isinstance(given, str):
    setattr(self, key, tuple(given) if isinstance(given, (tuple, list)) else (given,) * $d)
channels = (in_channels, out_channels // groups) if self.transposed else (out_channels, in_channels // groups)
self.weight = weight(*channels, *self.kernel_size)
self.bias = weight(out_channels) if bias else None)";

constexpr std::string_view kBatchNormParameters =
    "num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True";

constexpr std::string_view kStatisticsSetup = R"(
self.weight = weight(num_features) if affine else None
self.bias = weight(num_features) if affine else None
for key in ('running_mean', 'running_var'):
  self.register_buffer(key, torch.empty(num_features, dtype=dtype) if track_running_stats else None)
self.register_buffer('num_batches_tracked', torch.tensor(0) if track_running_stats else None))";

constexpr std::string_view kTransformerLayerParameters =
    "d_model, nhead, dim_feedforward=2048, dropout=0.1, activation=F.relu, layer_norm_eps=1e-5, "
    "batch_first=False, norm_first=False, bias=True";

constexpr std::string_view kTransformerLayerSetup = R"(
is_decoder = 'Decoder' in '$n'
for key in ('self_attn', 'multihead_attn')[:1 + is_decoder]:
  setattr(self, key, nn.MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype))
self.linear1 = nn.Linear(d_model, dim_feedforward, bias, dtype=dtype)
self.linear2 = nn.Linear(dim_feedforward, d_model, bias, dtype=dtype)
self.dropout = nn.Dropout(dropout)
for i in '123'[:2 + is_decoder]:
  setattr(self, 'norm' + i, nn.LayerNorm(d_model, bias=bias, dtype=dtype))
  setattr(self, 'dropout' + i, nn.Dropout(dropout))
self.activation = getattr(F, activation) if isinstance(activation, str) else activation)";

constexpr std::string_view kRecurrentMethods = R"(
def flatten_parameters(self):
  pass
def forward(self, input, hx=None):
  kernel = {'LSTM': torch.lstm, 'GRU': torch.gru, 'RNN': torch.rnn_tanh}['$n']
  output, *states = kernel(input, hx, [self.weight_ih_l0, self.weight_hh_l0], self.bias, self.num_layers, self.dropout, self.training,
                           self.bidirectional, self.batch_first)
  return output, tuple(states) if '$n' == 'LSTM' else states[0])";

constexpr std::string_view kRecurrentSetup = R"(
gates = {'LSTM': 4, 'GRU': 3, 'RNN': 1}['$n'] * hidden_size
width = proj_size or hidden_size
for layer in range(num_layers):
  for suffix in [f'_l{layer}', f'_l{layer}_reverse'][:1 + bidirectional]:
    setattr(self, 'weight_ih' + suffix, weight(gates, width * (1 + bidirectional) if layer else input_size))
    setattr(self, 'weight_hh' + suffix, weight(gates, width))
    for key in ('bias_ih', 'bias_hh') if bias else ():
      setattr(self, key + suffix, weight(gates)))";

// clang-format off
constexpr auto kLayers = std::to_array<Layer>({
  {"Identity", "*args, **kwargs", "input"},
  {"Flatten", "start_dim=1, end_dim=-1", "input.flatten(self.start_dim, self.end_dim)"},
  {"Unflatten", "dim, unflattened_size", "input.unflatten(self.dim, self.unflattened_size)"},
  {"Linear", "in_features, out_features, bias=True", "F.linear(input, self.weight, self.bias)", R"(
self.weight = weight(out_features, in_features)
self.bias = weight(out_features) if bias else None)"},
  {"LazyLinear", "out_features, bias=True", R"(
def forward(self, input):
  if not self.in_features:
    self.in_features = input.shape[-1]
    self.weight = nn.Parameter(self.weight.new_empty(self.out_features, self.in_features))
  return F.linear(input, self.weight, self.bias))", R"(
self.in_features = 0
self.weight = weight(out_features, 0)
self.bias = weight(out_features) if bias else None)"},
  {"Bilinear", "in1_features, in2_features, out_features, bias=True", R"(
def forward(self, input1, input2):
  return F.bilinear(input1, input2, self.weight, self.bias))", R"(
self.weight = weight(out_features, in1_features, in2_features)
self.bias = weight(out_features) if bias else None)"},
  {"Embedding", "num_embeddings, embedding_dim, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, sparse=False, _weight=None, _freeze=False", R"(
def forward(self, input):
  return F.embedding(input, self.weight)
@classmethod
def from_pretrained(cls, embeddings, freeze=True, **settings):
  return cls(*embeddings.shape, _weight=embeddings, _freeze=freeze, **settings))", R"(
self.weight = nn.Parameter(torch.empty(num_embeddings, embedding_dim, dtype=dtype) if _weight is None else _weight, not _freeze))"},

  {"Conv1d Conv2d Conv3d", "in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, bias=True, padding_mode='zeros'", R"(
def _conv_forward(self, input, weight, bias):
  padding = self.padding
  if self.padding_mode != 'zeros':
    if isinstance(padding, str):
      totals = [d * (k - 1) * (padding == 'same') for d, k in zip(self.dilation, self.kernel_size)]
    else:
      totals = [2 * width for width in padding]
    input, padding = F.pad(input, [n for total in totals[::-1] for n in (total // 2, total - total // 2)], self.padding_mode), 0
  return F.$f(input, weight, bias, self.stride, padding, self.dilation, self.groups)
def forward(self, input):
  return self._conv_forward(input, self.weight, self.bias))", kConvolutionSetup, "nn._ConvNd"},
  {"ConvTranspose1d ConvTranspose2d ConvTranspose3d",
   "in_channels, out_channels, kernel_size, stride=1, padding=0, output_padding=0, groups=1, bias=True, dilation=1, padding_mode='zeros'", R"(
def _output_padding(self, input, output_size, *settings):
  if output_size is None:
    return self.output_padding
  axes = zip(output_size[-$d:], input.shape[-$d:], self.stride, self.padding, self.dilation, self.kernel_size)
  return [wanted - (n - 1) * s + 2 * p - d * (k - 1) - 1 for wanted, n, s, p, d, k in axes]
def forward(self, input, output_size=None):
  added = self._output_padding(input, output_size)
  return F.$f(input, self.weight, self.bias, self.stride, self.padding, added, self.groups, self.dilation))", kConvolutionSetup, "nn._ConvNd"},
  {"_ConvNd", "in_channels, out_channels, kernel_size, stride, padding, dilation, transposed, output_padding, groups, bias, padding_mode",
   "\n", kConvolutionSetup},
  {"MaxPool1d MaxPool2d MaxPool3d", "kernel_size, stride=None, padding=0, dilation=1, return_indices=False, ceil_mode=False",
   "F.$f(input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices)",
   "self.stride = kernel_size if stride is None else stride"},
  {"AvgPool1d AvgPool2d AvgPool3d", "kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None",
   "F.$f(input, self.kernel_size, self.stride, self.padding, self.ceil_mode)", "self.stride = kernel_size if stride is None else stride"},
  {"AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d", "output_size, return_indices=False", "F.$f(input, self.output_size, self.return_indices)"},
  {"AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d", "output_size", "F.$f(input, self.output_size)"},
  {"Upsample", "size=None, scale_factor=None, mode='nearest', align_corners=None, recompute_scale_factor=None",
   "F.interpolate(input, self.size, self.scale_factor, self.mode)"},
  {"UpsamplingNearest2d UpsamplingBilinear2d", "size=None, scale_factor=None", "F.interpolate(input, self.size, self.scale_factor, '$n'[10:-2].lower())"},
  {"PixelShuffle", "upscale_factor", "F.$f(input, self.upscale_factor)"},
  {"PixelUnshuffle", "downscale_factor", "F.$f(input, self.downscale_factor)"},
  {"ChannelShuffle", "groups", "F.$f(input, self.groups)"},
  {"Unfold", "kernel_size, dilation=1, padding=0, stride=1", "F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)"},
  {"Fold", "output_size, kernel_size, dilation=1, padding=0, stride=1",
   "F.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)"},
  {"ZeroPad1d ZeroPad2d ZeroPad3d ConstantPad1d ConstantPad2d ConstantPad3d ReflectionPad1d ReflectionPad2d ReflectionPad3d "
   "ReplicationPad1d ReplicationPad2d ReplicationPad3d CircularPad1d CircularPad2d CircularPad3d", "padding, value=0.0",
   "F.pad(input, self.padding, {'Ref': 'reflect', 'Rep': 'replicate', 'Cir': 'circular'}.get('$n'[:3], 'constant'), self.value)",
   "self.padding = (padding,) * (2 * $d) if isinstance(padding, int) else tuple(padding)"},

  {"LayerNorm", "normalized_shape, eps=1e-5, elementwise_affine=True, bias=True", "F.layer_norm(input, self.normalized_shape, self.weight, self.bias)", R"(
self.normalized_shape = tuple(normalized_shape) if isinstance(normalized_shape, (tuple, list)) else (normalized_shape,)
self.weight = weight(self.normalized_shape) if elementwise_affine else None
self.bias = weight(self.normalized_shape) if elementwise_affine and bias else None)"},
  {"RMSNorm", "normalized_shape, eps=None, elementwise_affine=True", "F.rms_norm(input, self.normalized_shape, self.weight)", R"(
self.normalized_shape = tuple(normalized_shape) if isinstance(normalized_shape, (tuple, list)) else (normalized_shape,)
self.weight = weight(self.normalized_shape) if elementwise_affine else None)"},
  {"GroupNorm", "num_groups, num_channels, eps=1e-5, affine=True", "F.group_norm(input, self.num_groups, self.weight, self.bias)", R"(
self.weight = weight(num_channels) if affine else None
self.bias = weight(num_channels) if affine else None)"},
  {"BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm", kBatchNormParameters, R"(
def forward(self, input):
  if input.ndim not in {'1': (2, 3), '2': (4,), '3': (5,)}.get('$d', (input.ndim,)):
    raise ValueError(f'$n cannot take shape {list(input.shape)}')
  return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, self.training or self.running_mean is None))",
   kStatisticsSetup, "nn._BatchNorm"},
  {"_BatchNorm", kBatchNormParameters, "nn.SyncBatchNorm.forward(self, input)", kStatisticsSetup},
  {"InstanceNorm1d InstanceNorm2d InstanceNorm3d", "num_features, eps=1e-5, momentum=0.1, affine=False, track_running_stats=False", R"(
def forward(self, input):
  if input.ndim not in ($d + 1, $d + 2):
    raise ValueError(f'$n cannot take shape {list(input.shape)}')
  settings = self.running_mean, self.running_var, self.weight, self.bias, self.training or not self.track_running_stats
  return F.instance_norm(input[None], *settings)[0] if input.ndim == $d + 1 else F.instance_norm(input, *settings))", kStatisticsSetup},
  {"LocalResponseNorm", "size, alpha=1e-4, beta=0.75, k=1.0", "F.$f(input, self.size)"},
  {"Dropout Dropout1d Dropout2d Dropout3d", "p=0.5, inplace=False", "F.$f(input, self.p, self.training, self.inplace)"},

  {"AlphaDropout", "p=0.5, inplace=False", "F.$f(input, self.p, self.training)"},
  {"ReLU ReLU6 SiLU Mish SELU Hardswish Hardsigmoid", "inplace=False", "F.$l(input, self.inplace)"},
  {"Sigmoid Tanh Softsign Tanhshrink LogSigmoid", "", "F.$l(input)"},
  {"GELU", "approximate='none'", "F.gelu(input)"},
  {"LeakyReLU", "negative_slope=0.01, inplace=False", "F.leaky_relu(input, inplace=self.inplace)"},
  {"ELU CELU", "alpha=1.0, inplace=False", "F.$l(input, inplace=self.inplace)"},
  {"Hardtanh", "min_val=-1.0, max_val=1.0, inplace=False", "F.hardtanh(input, inplace=self.inplace)"},
  {"Threshold", "threshold, value, inplace=False", "F.threshold(input, self.threshold, self.value, self.inplace)"},
  {"Softplus", "beta=1.0, threshold=20.0", "F.softplus(input)"},
  {"Softshrink Hardshrink", "lambd=0.5", "F.$l(input)"},
  {"PReLU", "num_parameters=1, init=0.25", "F.prelu(input, self.weight)", "self.weight = weight(num_parameters)"},
  {"GLU", "dim=-1", "F.glu(input, self.dim)"},
  {"Softmax LogSoftmax Softmin", "dim=None", "F.$f(input, self.dim)"},

  {"MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss KLDivLoss CrossEntropyLoss NLLLoss", "weight=None, *, reduction='mean', **settings", R"(
def forward(self, input, target):
  return getattr(F, {'MSELoss': 'mse_loss', 'BCELoss': 'binary_cross_entropy', 'BCEWithLogitsLoss': 'binary_cross_entropy_with_logits',
                     'KLDivLoss': 'kl_div', 'CrossEntropyLoss': 'cross_entropy', 'NLLLoss': 'nll_loss'}.get('$n', '$f'))(
      input, target, reduction=self.reduction, **self.settings))", R"(
self.settings = settings
if isinstance(weight, str):
  self.reduction = weight)"},
  {"CosineSimilarity", "dim=1, eps=1e-8", R"(
def forward(self, x1, x2):
  return F.cosine_similarity(x1, x2, self.dim))"},

  {"MultiheadAttention", "embed_dim, num_heads, dropout=0.0, bias=True, add_bias_kv=False, add_zero_attn=False, kdim=None, vdim=None, batch_first=False", R"(
def _has_fast_path(self, *tensors):
  is_recorded = torch.is_grad_enabled() and any(x.requires_grad for x in (*tensors, *self.parameters()))
  return (not is_recorded and not self.training and self.batch_first and tensors[0].ndim == 3 and self.num_heads % 2 == 0
          and self._qkv_same_embed_dim and self.in_proj_bias is not None)
def forward(self, query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None, average_attn_weights=True, is_causal=False):
  is_fused = (query is key is value and self.bias_k is None and not self.add_zero_attn and self._has_fast_path(query)
              and not any(mask is not None and mask.is_floating_point() for mask in (attn_mask, key_padding_mask)))
  swaps = self.batch_first and query.ndim == 3
  if swaps and query is key is value:
    query = key = value = query.transpose(1, 0)
  elif swaps:
    query, key, value = [x.transpose(1, 0) for x in (query, key, value)]
  output, weights = F.multi_head_attention_forward(
      query, key, value, self.embed_dim, self.num_heads, self.in_proj_weight, self.in_proj_bias, self.bias_k, self.bias_v,
      self.add_zero_attn, self.dropout, self.out_proj.weight, self.out_proj.bias, self.training, key_padding_mask, need_weights, attn_mask,
      not self._qkv_same_embed_dim, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight, average_attn_weights=average_attn_weights)
  output = output.transpose(1, 0) if swaps else output
  return self.out_proj(output) if is_fused else output, weights)", R"(
if embed_dim % num_heads:
  raise ValueError(f'a width of {embed_dim} makes no {num_heads} equal heads')
self.head_dim = embed_dim // num_heads
self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
same = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
self.in_proj_weight = weight(3 * embed_dim, embed_dim) if same else None
self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = [None if same else weight(embed_dim, n) for n in (embed_dim, self.kdim, self.vdim)]
self.in_proj_bias = weight(3 * embed_dim) if bias else None
self.out_proj = nn.Linear(embed_dim, embed_dim, bias, dtype=dtype)
self.bias_k, self.bias_v = [weight(1, 1, embed_dim) if add_bias_kv else None for _ in 'kv'])"},
  {"TransformerEncoderLayer", kTransformerLayerParameters, R"(
def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
  return self.dropout1(self.self_attn(x, x, x, key_padding_mask, False, attn_mask)[0])
def _ff_block(self, x):
  return self.dropout2(self.linear2(self.dropout(self.activation(self.linear1(x)))))
def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
  if not self.norm_first:
    x = self.norm1(src + self._sa_block(src, src_mask, src_key_padding_mask))
    return self.norm2(x + self._ff_block(x))
  x = src + self._sa_block(self.norm1(src), src_mask, src_key_padding_mask)
  fed = self._ff_block(self.norm2(x))
  has_kernel = self.activation is F.relu or self.activation is F.gelu or isinstance(self.activation, (nn.ReLU, nn.GELU))
  return fed.add_(x) if has_kernel and self.self_attn._has_fast_path(src, *self.parameters()) else x + fed)", kTransformerLayerSetup},
  {"TransformerDecoderLayer", kTransformerLayerParameters, R"(
def forward(self, tgt, memory, tgt_mask=None, memory_mask=None, tgt_key_padding_mask=None, memory_key_padding_mask=None,
            tgt_is_causal=False, memory_is_causal=False):
  blocks = (lambda x: self.dropout1(self.self_attn(x, x, x, tgt_key_padding_mask, False, tgt_mask)[0]),
            lambda x: self.dropout2(self.multihead_attn(x, memory, memory, memory_key_padding_mask, False, memory_mask)[0]),
            lambda x: self.dropout3(self.linear2(self.dropout(self.activation(self.linear1(x))))))
  for block, norm in zip(blocks, (self.norm1, self.norm2, self.norm3)):
    tgt = tgt + block(norm(tgt)) if self.norm_first else norm(tgt + block(tgt))
  return tgt)", kTransformerLayerSetup},
  {"TransformerEncoder", "encoder_layer, num_layers, norm=None, enable_nested_tensor=True, mask_check=True", R"(
def forward(self, src, mask=None, src_key_padding_mask=None, is_causal=None):
  for layer in self.layers:
    src = layer(src, src_mask=mask, is_causal=bool(is_causal), src_key_padding_mask=src_key_padding_mask)
  return src if self.norm is None else self.norm(src))", R"(
import copy
del self.encoder_layer
self.layers = nn.ModuleList([copy.deepcopy(encoder_layer) for _ in range(num_layers)]))"},
  {"TransformerDecoder", "decoder_layer, num_layers, norm=None", R"(
def forward(self, tgt, memory, *masks, **named):
  for layer in self.layers:
    tgt = layer(tgt, memory, *masks, **named)
  return tgt if self.norm is None else self.norm(tgt))", R"(
import copy
del self.decoder_layer
self.layers = nn.ModuleList([copy.deepcopy(decoder_layer) for _ in range(num_layers)]))"},
  {"Transformer", "d_model=512, nhead=8, num_encoder_layers=6, num_decoder_layers=6, dim_feedforward=2048, dropout=0.1, activation=F.relu, "
   "custom_encoder=None, custom_decoder=None, layer_norm_eps=1e-5, batch_first=False, norm_first=False, bias=True", R"(
def forward(self, src, tgt, src_mask=None, tgt_mask=None, memory_mask=None, src_key_padding_mask=None, tgt_key_padding_mask=None,
            memory_key_padding_mask=None, src_is_causal=None, tgt_is_causal=None, memory_is_causal=False):
  memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask)
  return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
                      memory_key_padding_mask=memory_key_padding_mask)
@staticmethod
def generate_square_subsequent_mask(sz, device=None, dtype=None):
  return torch.empty(sz, sz, dtype=dtype))", R"(
settings = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, bias, device, dtype
self.encoder = custom_encoder or nn.TransformerEncoder(nn.TransformerEncoderLayer(*settings), num_encoder_layers, nn.LayerNorm(d_model, dtype=dtype))
self.decoder = custom_decoder or nn.TransformerDecoder(nn.TransformerDecoderLayer(*settings), num_decoder_layers, nn.LayerNorm(d_model, dtype=dtype)))"},

  {"LSTM GRU", "input_size, hidden_size, num_layers=1, bias=True, batch_first=False, dropout=0.0, bidirectional=False, proj_size=0", kRecurrentMethods, kRecurrentSetup},
  {"RNN", "input_size, hidden_size, num_layers=1, nonlinearity='tanh', bias=True, batch_first=False, dropout=0.0, bidirectional=False, proj_size=0",
   kRecurrentMethods, kRecurrentSetup},
  {"LSTMCell GRUCell RNNCell", "input_size, hidden_size, bias=True, nonlinearity='tanh'", R"(
def forward(self, input, hx=None):
  gate = F.linear(input, self.weight_ih[:self.hidden_size])
  if '$n' == 'LSTMCell':
    cell = gate * (gate if hx is None else hx[1])
    return gate * cell, cell
  return gate if hx is None else hx - gate if '$n' == 'GRUCell' else gate + hx)", R"(
gates = {'LSTMCell': 4, 'GRUCell': 3, 'RNNCell': 1}['$n'] * hidden_size
self.weight_ih, self.weight_hh = weight(gates, input_size), weight(gates, hidden_size)
self.bias_ih, self.bias_hh = (weight(gates), weight(gates)) if bias else (None, None))"},
});

/// What is no row of the table, but which code that builds layers names.
struct Helper {
  std::string_view paths;
  std::string_view text;
};

constexpr auto kHelpers = std::to_array<Helper>({
  {"torch.nn.utils.weight_norm torch.nn.utils.spectral_norm torch.nn.utils.remove_weight_norm "
   "torch.nn.utils.parametrizations.weight_norm torch.nn.utils.parametrizations.spectral_norm", R"(
def $n(module, *settings, **named):
  return module
)"},
  {"numpy.finfo numpy.iinfo", "def $n(dtype):\n  return torch.$n(np.dtype(dtype))\n"},
  {"numpy.issubdtype", R"(
def issubdtype(dtype, kind):
  name = str(np.dtype(dtype)).removeprefix('torch.').rstrip('0123456789')
  families = [(np.floating, 'float'), (np.complexfloating, 'complex'), (np.inexact, 'float complex'), (np.signedinteger, 'int'),
              (np.unsignedinteger, 'uint'), (np.integer, 'int uint'), (np.number, 'int uint float complex')]
  for family, members in families:
    if kind is family:
      return name in members.split()
  return np.dtype(dtype) == np.dtype(kind)
)"},
  {"einops.layers.torch.Rearrange einops.layers.torch.Reduce", R"(
class $n(nn.Module):
  def __init__(self, pattern, *reduction, **axes_lengths):
    super().__init__()
    self.pattern, self.reduction, self.axes_lengths = pattern, reduction, axes_lengths
  def forward(self, input):
    import einops
    return einops.$f(input, self.pattern, *self.reduction, **self.axes_lengths)
)"},
});
// clang-format on

std::string snake_case(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    text += std::isupper(static_cast<unsigned char>(letter)) != 0 && !text.empty()
                ? std::string{'_', letter}
                : std::string{letter};
  }
  return lower_case(text);
}

/// `text`, with each `$` and its letter spelled out for `name`.
std::string spelled_for(std::string_view name, std::string_view text) {
  const std::size_t digit = name.find_first_of("123");
  std::string spelled;
  for (std::size_t sign = text.find('$'); sign != std::string_view::npos; sign = text.find('$')) {
    spelled += text.substr(0, sign);
    switch (text[sign + 1]) {
      case 'd':
        spelled += digit == std::string_view::npos ? '0' : name[digit];
        break;
      case 'f':
        spelled += snake_case(name);
        break;
      case 'l':
        spelled += lower_case(name);
        break;
      default:
        spelled += name;
    }
    text.remove_prefix(sign + 2);
  }
  return spelled.append(text);
}

std::string class_text(const Layer& layer) {
  // A base other than `nn.Module` is there for `isinstance`, and each class sets itself up.
  std::string setup = layer.base == "nn.Module"
                          ? "super().__init__()\n"
                          : fmt::format("super({}, self).__init__()\n", layer.base);
  for (const std::string_view word : words_of(layer.parameters)) {
    // `bias` names the parameter, which must come after the weight.
    if (!word.starts_with('*') &&
        (!word.starts_with("bias") || layer.setup.find("self.bias =") == std::string_view::npos)) {
      setup += fmt::format("self.{0} = {0}\n", word.substr(0, word.find_first_of("=,")));
    }
  }
  const bool has_weights = layer.setup.find("dtype") != std::string_view::npos ||
                           layer.setup.find("weight(") != std::string_view::npos;
  if (has_weights) {
    setup += "def weight(*shape):\n  return nn.Parameter(torch.empty(*shape, dtype=dtype))\n";
  }
  const std::string methods =
      layer.forward.starts_with('\n')
          ? std::string(layer.forward)
          : fmt::format("def forward(self, input):\n  return {}", layer.forward);
  return fmt::format(
      "class $n({}):\n  def __init__(self, {}{}):\n{}{}{}", layer.base, layer.parameters,
      has_weights ? ", device=None, dtype=None" : "", indented(setup.append(layer.setup), 4),
      has_weights ? "  def reset_parameters(self):\n    pass\n" : "", indented(methods, 2));
}

}  // namespace

std::span<const Layer> layers() { return kLayers; }

std::string layer_definition(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('.') + 1);
  const auto* helper = std::find_if(kHelpers.begin(), kHelpers.end(),
                                    [&](const Helper& row) { return is_word_of(row.paths, path); });
  if (helper != kHelpers.end()) {
    return spelled_for(name, helper->text);
  }
  const bool is_direct = path == fmt::format("torch.nn.{}", name);
  if (!is_direct && !path.starts_with("torch.nn.modules.")) {
    return {};
  }
  const auto* layer = std::find_if(kLayers.begin(), kLayers.end(),
                                   [&](const Layer& row) { return is_word_of(row.names, name); });
  if (layer == kLayers.end()) {
    return {};
  }
  return spelled_for(name, is_direct ? class_text(*layer) : "$n = nn.$n\n");
}

}  // namespace tenspect::op
