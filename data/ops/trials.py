"""How to try each op and layer of docs/ops.md.

A trial lists names, and templates: f-strings over the members of a `Draw`, with the op's `name` and
its digit `k`. A template is what follows `x` in the call, or all the arguments after a "^", or the
whole expression after a "=", in which `f` is the op. "np:" or "torch:" keeps names to one library.
"""

from typing import NamedTuple


class Trial(NamedTuple):
    names: str
    templates: list[str]
    ranks: range = range(0, 6)
    dtypes: str = "any"


def ranks(least: int, most: int = 5) -> range:
    return range(least, most + 1)


FORMAT = "memory_format=torch.{pick('channels_last', 'contiguous_format', 'preserve_format')}"
ORDER = "order='{pick(*'CFAK')}'"
REDUCED = ["", "{d()}", "{ds()}", "{d()}, keepdim{'s' * is_numpy}=True"]
REDUCED += ["axis={ds()}, keepdims=True"]
ALONG = ["", "{d()}", "{d()}, keepdim{'s' * is_numpy}=True"]
WINDOW = "{i(1, 3)}, {pick(None, 1, 2)}, {i(0, 1)}"
SLIDING = "stride={i(1, 2)}, padding={i(0, 2)}, dilation={pick(1, 1, 2)}"
CHANNELS = "s[-k - 1]"
SEQUENCES = "{t([n(), *s[1:]])}"

# fmt: off
LAYOUT_OPS = [
    Trial("torch: view", ["{reshaped()}", "*{reshaped()}", "size={reshaped()}", "{n()}, -1",
                          "torch.{pick('int32', 'uint8', 'float64', 'bfloat16')}"]),
    Trial("np: view", ["", "np.{pick('int32', 'uint8')}", "'u1'", "{n()}"]),
    Trial("torch: reshape", ["{reshaped()}", "*{reshaped()}", "shape={reshaped()}", "-1, -1"]),
    Trial("np: reshape", ["{reshaped()}", "*{reshaped()}", "{reshaped()}, " + ORDER,
                          "{reshaped()}, copy={flag()}", "-1"]),
    Trial("view_as reshape_as", ["{t()}.reshape({reshaped()})", "{t([n()])}"]),
    Trial("torch: flatten", ["", "{d()}", "{d()}, {d()}", "end_dim={d(1)}"]),
    Trial("flatten ravel np: copy", ["", ORDER]),
    Trial("unflatten", ["{d()}, (-1, {i(1, 2)})", "dim={d()}, sizes=[1, -1]"]),
    Trial("squeeze", ["", "{d(1)}", "{ds()}", "axis={d()}", "*{ds()}"]),
    Trial("unsqueeze expand_dims", ["{d(1)}", "{d(2)}", "axis={d(1)}", "{ds()}"]),
    Trial("x_: resize", ["{[e if e > 0 else 1 for e in reshaped()]}", "2, 1"]),
    Trial("resize_as", ["{b(dtype)}"]),
    Trial("view_copy", ["{reshaped()}"]),
    Trial("permute_copy", ["{ds(r)}"]),
    Trial("t_copy squeeze_copy diagonal_copy", [""]),
    Trial("unsqueeze_copy", ["{d(1)}"]),
    Trial("transpose_copy select_copy", ["{d()}, 0"]),
    Trial("expand_copy", ["{[2, *s]}"]),
    Trial("unfold_copy narrow_copy", ["{d()}, 1, 1"]),
    Trial("as_strided_copy", ["[2], [0]"]),
    Trial("require", ["", "requirements='{pick(*'CF')}'", "'f8', ['C_CONTIGUOUS', 'A']"]),
    Trial("atleast_1d atleast_2d atleast_3d", ["", "{b()}"], ranks(0, 3)),
    Trial("permute permute_dims np: transpose", ["{ds(r)}", "*{ds(r)}", "{ds()}", ""]),
    Trial("transpose swapdims swapaxes", ["{d()}, {d(1)}", "{d()}, {d()}", "dim0=0, dim1={d()}"]),
    Trial("movedim moveaxis", ["{d()}, {d()}", "{ds(2)}, {ds(2)}", "{d()}, {ds(1)}"]),
    Trial("T H mT mH adjoint matrix_transpose linalg.matrix_transpose t", [""], ranks(0, 3)),
    Trial("rollaxis", ["{d()}", "{d()}, {d(1)}"]),
    Trial("narrow", ["{d()}, {i(-2, 2)}, {i(0, 2)}"]),
    Trial("select", ["{d()}, {i(-3, 2)}"]),
    Trial("split unsafe_split split_with_sizes tensor_split array_split chunk unsafe_chunk",
          ["{i(1, 3)}", "{i(0, 3)}, {d()}", "[1, {i(0, 3)}], {d()}", "2, axis={d()}"]),
    Trial("hsplit vsplit dsplit", ["{i(1, 2)}", "[1, 2]"]),
    Trial("unbind unstack", ["", "axis={d()}", "{d()}"]),
    Trial("__iter__", ["=tuple(x)"]),
    Trial("expand broadcast_to", ["{[n(), *[e if e > 1 else n() for e in s]]}", "{[-1] * r}",
                                  "*{[1, 2, *s]}", "{[n() for e in s]}"]),
    Trial("expand_as", ["{t([n(), *[e if e > 1 else n() for e in s]])}", "{b()}"], ranks(0, 4)),
    Trial("broadcast_tensors broadcast_arrays", ["{b()}, {b()}"]),
    Trial("meshgrid", ["{t([n()])}, {t([n()])}, indexing='{pick('ij', 'xy')}'"], ranks(1, 1)),
    Trial("flip", ["{ds()}", "{d()}", "", "dims={ds()}"]),
    Trial("flipud fliplr", [""]),
    Trial("rot90", ["", "{i(-4, 4)}, {ds(2)}"]),
    Trial("diagonal", ["", "{i(-2, 2)}, {d()}, {d()}"]),
    Trial("linalg.diagonal", ["", "offset={i(-1, 1)}"]),
    Trial("x: unfold", ["{d()}, {i(1, 3)}, {i(0, 2)}"]),
    Trial("lib.stride_tricks.sliding_window_view", ["{i(1, 2)}, {d()}", "{[1] * r}", "2"]),
    Trial("as_strided", ["[2, 2], [{i(0, 2)}, 1]", "[2], [1], {i(0, 3)}", "[2], [-1]"]),
    Trial("lib.stride_tricks.as_strided", ["", "[2, 1], [0, x.itemsize]"]),
    Trial("view_as_real real imag", [""], dtypes="complex"),
    Trial("view_as_complex", ["^{t([*s, 2])}", ""], ranks(0, 3), "float"),
    Trial("contiguous clone cpu", ["", FORMAT]),
    Trial("ascontiguousarray asfortranarray", ["", "'f8'"]),
    Trial("data numpy from_numpy x: detach conj resolve_conj positive", [""]),
    Trial("detach", ["=x = x * 1; {call()}"]),
    Trial("torch: conj resolve_conj positive", [""], dtypes="float"),
    Trial("from_numpy", ["^x.numpy()"]),
    Trial("__getitem__", ["=x[{index()}]"]),
    Trial("rearrange einops: repeat reduce", ["{pattern(name)}"], ranks(1), "float"),
    Trial("Rearrange Reduce", ["={f}({pattern(name.lower())})(x)"], ranks(1), "float"),
]

COMPUTING_OPS = [
    Trial("to", ["torch.float64", "'cpu'", "{b()}", FORMAT, "x.device, torch.int32", "copy=True",
                 "dtype=torch.half, " + FORMAT]),
    Trial("type_as", ["{b()}"]),
    Trial("type", ["torch.{pick('float32', 'int64')}"]),
    Trial("float double half bfloat16 long int short char byte bool cfloat cdouble", [""]),
    Trial("tensor as_tensor array asarray asanyarray",
          ["", "^[[1, 2.5], [3, 4]]", "^[1, 2]", "^True", "dtype={b()}.dtype", ORDER]),
    Trial("astype", ["{b()}.dtype", "float, " + ORDER, "x.dtype, copy=False, " + ORDER]),
    Trial("requires_grad", ["=x.requires_grad_(), torch.zeros(int((x * 2).requires_grad))"]),
    Trial("pack", ["^[x, {t()}], 'a *'"], ranks(1)),
    Trial("unpack", ["[[1], [-1]], '* b'", "[[], [1, -1]], 'a *'"], ranks(2, 2)),
    Trial("einops: einsum", ["{t()}, 'b i dim, b j dim -> b i j'"], ranks(3, 3), "float"),
    Trial("parse_shape", ["=torch.zeros(*{f}(x, 'a _ c').values())"], ranks(3, 3)),

    Trial("empty zeros ones rand randn", ["^{s}", "^{s}, dtype=x.dtype", "^{s}, order='F'"]),
    Trial("full", ["^{s}, {pick(1, 0.5, True)}"]),
    Trial("scalar_tensor randperm eye identity hann_window hamming_window blackman_window "
          "bartlett_window kaiser_window random.rand random.randn random.random "
          "random.random_sample random.standard_normal", ["^{n()}"]),
    Trial("eye FloatTensor DoubleTensor HalfTensor LongTensor IntTensor ByteTensor BoolTensor",
          ["^{n()}, {n()}", "^[1, 0]"]),
    Trial("empty_strided", ["^{s}, x.stride()"]),
    Trial("new_empty_strided", ["{s}, x.stride()"]),
    Trial("new new_empty new_zeros new_ones new_tensor", ["{s}", "{n()}, {n()}", "x.shape"]),
    Trial("new_full", ["{s}, 1"]),
    Trial("empty_like zeros_like ones_like rand_like randn_like", ["", FORMAT, ORDER]),
    Trial("full_like randint_like fill", ["1"]),
    Trial("arange", ["^{i(0, 5)}", "^{i(-2, 2)}, {i(0, 9)}, {pick(1, 2, 0.3, -1)}",
                     "^4, dtype=x.dtype"]),
    Trial("linspace logspace", ["^0, {pick(1, 0.1)}, {n()}"]),
    Trial("randint random.randint", ["^0, 3, {tuple(s)}", "^3, size={tuple(s)}"], ranks(1)),
    Trial("normal random.normal random.uniform", ["^0, 1, {tuple(s)}", "1.0"], ranks(1), "float"),
    Trial("zero x_: normal uniform random log_normal cauchy exponential", [""], dtypes="float"),
    Trial("fill_diagonal", ["1"], ranks(2, 2)),
    Trial("bernoulli geometric", ["0.5", "^x * 0"], dtypes="float"),
    Trial("multinomial", ["^x + 1, {n()}, True"], ranks(1, 2), "float"),
    Trial("x_: copy", ["{b()}"]),

    Trial("add sub subtract mul multiply maximum minimum fmax fmin floor_divide remainder fmod mod "
          "power div divide true_divide pow atan2 arctan2 hypot copysign logaddexp xlogy eq ne lt "
          "le gt ge np: equal any: not_equal less less_equal greater greater_equal logical_and "
          "logical_or logical_xor clamp_min clamp_max torch: max min", ["{operand()}"]),
    Trial("add", ["=x {pick('+', '-', '*', '/', '//', '%', '**', '<', '==')} {operand()}",
                  "={pick(2, 0.5)} {pick('+', '-', '*', '/', '//', '%', '**', '<')} x",
                  "=x {pick('+', '-', '*', '/')}= {operand()}; x", "=-x, +x, abs(x)"]),
    Trial("np: add", ["=a = np.ones((300, 400), 'f4'); b = np.ones((400, 300), 'f4').T; c = b * 2; "
                      "b * 2 + a, a + b * 2, a - b * 2, c + a"]),
    Trial("div", ["{operand()}, rounding_mode='{pick('floor', 'trunc')}'"]),
    Trial("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift left_shift "
          "right_shift", ["{b()}", "=~x {pick('&', '|', '^', '<<')} {b()}"], dtypes="int"),
    Trial("bitwise_not invert", [""], dtypes="int"),
    Trial("logical_not isnan signbit isinf isfinite neg negative sign floor ceil trunc sgn frac "
          "square round around abs absolute sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan "
          "sinh cosh tanh asin acos atan asinh acosh atanh arcsin arccos arctan rsqrt reciprocal "
          "sigmoid erf erfc erfinv sinc lgamma digamma special.expit special.erf special.expm1 "
          "special.log1p rint fabs cbrt deg2rad rad2deg logit special.logit nan_to_num angle "
          "np: positive conj conjugate", [""]),
    Trial("round around", ["decimals=1"], dtypes="float"),
    Trial("clamp clip", ["0, 1", "{b()}, {b()}", "min=0.5", "None, {operand()}"]),
    Trial("lerp addcmul addcdiv", ["{b(dtype)}, {b(dtype)}"], dtypes="float"),
    Trial("complex polar", ["{b(dtype)}"], dtypes="float"),
    Trial("where", ["^{b('bool')}, x, {operand()}", "^x > 0, {operand()}, {operand()}",
                    "{b('bool')}, {b()}", "^x > 0"]),
    Trial("masked_fill", ["{b('bool')}, 1"]),
    Trial("relu silu mish selu hardswish hardsigmoid leaky_relu elu celu gelu softplus softshrink "
          "hardshrink relu6 hardtanh logsigmoid softsign tanhshrink",
          ["", "inplace=True"], dtypes="float"),
    Trial("threshold", ["0.5, 0"], dtypes="float"),
    Trial("prelu", ["{t([pick(1, s[1])])}"], ranks(2), "float"),
    Trial("glu", ["", "{d()}"], ranks(1), "float"),

    Trial("sum nansum prod mean nanmean var std var_mean std_mean amax amin any all logsumexp "
          "special.logsumexp count_nonzero np: max min", REDUCED),
    Trial("norm linalg.norm linalg.vector_norm", ["", "2, {d()}, {flag()}"], dtypes="float"),
    Trial("argmax argmin max min median mode", ALONG),
    Trial("kthvalue topk", ["1, {d()}", "{i(1, 2)}"]),
    Trial("cumsum cumprod cummax cummin sort argsort", ["", "{d()}"]),
    Trial("softmax log_softmax softmin logcumsumexp special.softmax gumbel_softmax",
          ["dim={d()}"], dtypes="float"),
    Trial("diff", ["", "{i(1, 2)}, {d()}"], ranks(1)),

    Trial("cat concat concatenate", ["^[x, {t(resized(a := d()))}], {a}", "^(x, {t()}, {b()})",
                                     "^[x, {t(None, 'int64')}], axis={d()}"], ranks(1)),
    Trial("stack", ["^[x, {t()}], {d(1)}", "^[x], {d(1)}", "^[x, {b()}]"], ranks(0, 4)),
    Trial("hstack vstack row_stack dstack column_stack", ["^[x, {t()}]"], ranks(0, 4)),
    Trial("np: resize", ["{[n(), n()]}"]),
    Trial("nn.utils.rnn.pad_sequence", ["^[x, {t(resized(0))}], {flag()}"], ranks(1, 4)),
    Trial("append", ["{t()}", "{t()}, {d()}"], ranks(1)),
    Trial("tile x: repeat", ["{[i(1, 2) for e in range(r + i(-1, 1))]}"], ranks(1, 4)),
    Trial("repeat_interleave np: repeat", ["2", "{i(1, 3)}, {d()}"]),
    Trial("roll", ["{i(-2, 2)}", "{i(-2, 2)}, {d()}", "(1, -1), {ds(2)}"], ranks(1)),
    Trial("F: pad", ["{[i(-1, 2) for e in range(2 * i(1, r))]}", "(0, 0)",
                     "{[i(0, 1) for e in range(2 * max(r - i(1, 2), 1))]}, "
                     "'{pick('reflect', 'replicate', 'circular')}'"], ranks(1), "float"),
    Trial("np: pad", ["1", "(1, 2), 'edge'", "{[(i(0, 1), 1) for e in s]}"], ranks(1)),
    Trial("tril triu diag_embed diag", ["", "{i(-1, 1)}"], ranks(1, 4)),
    Trial("cartesian_prod", ["{t([n()])}"], ranks(1, 1)),

    Trial("__setitem__", ["=x[{index()}] = {pick(1, t([1]), b())}; x"]),
    Trial("index_select", ["{d()}, {zeros([n()])}"]),
    Trial("gather", ["{(a := d())}, {zeros(resized(a))}"], ranks(1)),
    Trial("take", ["{zeros([n(), n()])}", "{zeros([n()])}, {d()}"], ranks(1)),
    Trial("take_along_dim take_along_axis", ["{zeros(resized(a := d()))}, {a}"], ranks(1)),
    Trial("scatter scatter_add", ["{d()}, {zeros(s)}, {t()}"], ranks(1)),
    Trial("scatter_reduce", ["{d()}, {zeros(s)}, {t()}, 'sum'"], ranks(1)),
    Trial("index_add index_copy", ["{(a := d())}, {zeros([2])}, {t(resized(a, 2))}"], ranks(1)),
    Trial("index_fill", ["{d()}, {zeros([1])}, 1"], ranks(1)),
    Trial("index_put", ["({zeros([1])},), {t([])}"], ranks(1)),
    Trial("masked_scatter", ["{b('bool')}, {t()}"]),
    Trial("masked_select", ["^x, torch.arange({s[-1]}) < 2"], ranks(1)),
    Trial("argwhere nonzero", ["", "as_tuple=True"], ranks(1)),
    Trial("unique unique_consecutive", ["", "return_counts=True"], ranks(1, 3)),
    Trial("embedding", ["{t([3, n()], 'float32')}"], ranks(0, 4), "index"),
    Trial("one_hot", ["3", ""], ranks(0, 4), "index"),
    Trial("trace", [""], ranks(2, 2)),
    Trial("bincount", ["", "minlength=4"], ranks(1, 1), "index"),
    Trial("histc", ["{n()}"], dtypes="float"),
    Trial("bucketize isin", ["{t([n()])}"], dtypes="float"),
    Trial("searchsorted", ["^{t([n()])}, x"], dtypes="float"),

    Trial("matmul linalg.matmul mm bmm mv dot", [
        "{t([*s[i(0, max(r - 2, 0)):-2], s[-1], n()])}", "{t([s[-1]])}", "{t([n(), s[-1], n()])}",
        "{t([*s[:-2], s[-1], n()])}", "{t([n(), n()])}", "=x @ x.swapaxes(-1, -2)",
        "^x.requires_grad_(), {t([n(), s[-1], n()])}"],
        ranks(1, 4), "float"),
    Trial("addmm baddbmm", ["{t(resized(-1, 3))}, {t(resized(-2, 3))}"], ranks(2, 3), "float"),
    Trial("linear", ["{t([3, s[-1]])}, {pick(None, t([3]))}", "{t([2, 3])}"], ranks(1), "float"),
    Trial("grouped_mm _grouped_mm", [
        "^torch.rand({s[0]}, 4), torch.rand(2, {n()}, 4).mT, offs=torch.ones(2).int()",
        "^torch.rand(2, {s[0]}, 4), torch.rand(2, {n()}, 4).mT"], ranks(1, 1)),
    Trial("bilinear", ["{t()}, {t([n(), s[-1], s[-1]])}"], ranks(1), "float"),
    Trial("outer ger", ["{t([n()])}"], ranks(1, 1)),
    Trial("tensordot", ["{t([s[-1], n()])}, 1", "{t()}, ([0], [0])"], ranks(1, 3), "float"),
    Trial("torch: einsum np: einsum", ["^{equation()}"], ranks(1, 4), "float"),
    Trial("cdist", ["{t(resized(-2))}"], ranks(2), "float"),
    Trial("cross linalg.cross", ["^{t([*s, 3])}, {t([*s, 3])}, dim=-1"], ranks(0, 3), "float"),
    Trial("cosine_similarity", ["{t()}, {d()}"], ranks(1), "float"),
    Trial("scaled_dot_product_attention", [
        "x, x", "{t(resized(-2, 3))}, {t(resized(-2, 3))}, {pick(None, t([s[-2], 3], 'bool'))}",
        "x, {t(resized(-1))}", "x, x, dropout_p={pick(0.0, 0.1)}, is_causal=True",
        "x, x, {t([*s[i(0, r - 2):-1], s[-2]])}.requires_grad_({flag()})",
        "x[..., :1, :, :], x[..., :1, :, :], enable_gqa={flag()}"], range(3, 6), "float"),
    Trial("lstm gru rnn_tanh rnn_relu", [
        "[torch.zeros(1, {s[1]}, 2)]{' * 2' if name == 'lstm' else '[0]'}, "
        "[torch.zeros({(a := dict(lstm=8, gru=6).get(name, 2))}, {s[-1]}), torch.zeros({a}, 2)], "
        "False, 1, 0.0, False, False, False"], ranks(3, 3), "float"),
    Trial("multi_head_attention_forward", [
        "x, x, {s[-1]}, 1, {t([3 * s[-1], s[-1]])}, None, None, None, {flag()}, 0.0, "
        "{t([s[-1], s[-1]])}, None, need_weights={flag()}"], ranks(2, 3), "float"),

    Trial("fft.fft fft.ifft fft.rfft fft.irfft", ["", "{pick(None, n())}, {d()}"], ranks(1),
          "complex"),
    Trial("fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn",
          ["", "dim={ds()}", "s={[n(), n()]}, dim={ds(2)}"], ranks(2), "complex"),
    Trial("fft.fftshift fft.ifftshift", ["", "{ds()}"], ranks(1)),
    Trial("stft", ["{i(2, 4)}, {i(1, 2)}, center={flag()}, pad_mode='constant', "
                   "window=None, onesided={pick(None, False)}, return_complex={flag()}",
                   "2, 1, window={t([2])}, return_complex=True"], ranks(1, 2), "float"),
    Trial("inverse linalg.inv linalg.cholesky",
          ["^{t([*s, 2, 2])} * 0 + torch.eye(2)"], ranks(0, 3), "float"),

    Trial("conv1d conv2d conv3d", [
        "{t([n(), " + CHANNELS + ", *[i(1, 3) for e in range(k)]])}, None, " + SLIDING,
        "{t([" + CHANNELS + ", 1, *[i(1, 3)] * k])}, padding='same', groups={" + CHANNELS + "}",
        "{t([2, 3, *[1] * k])}, {t([2])}"], ranks(2), "float"),
    Trial("conv_transpose1d conv_transpose2d conv_transpose3d", [
        "{t([" + CHANNELS + ", n(), *[i(1, 3)] * k])}, stride={i(1, 2)}, padding={i(0, 1)}"],
        ranks(2), "float"),
    Trial("max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d",
          [WINDOW + ", ceil_mode={flag()}", "1, return_indices=True", "^x.requires_grad_(), 1"],
          ranks(2), "float"),
    Trial("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d adaptive_avg_pool1d "
          "adaptive_avg_pool2d adaptive_avg_pool3d", ["{n()}", "{[pick(None, 1, 2)] * k}"],
          ranks(2), "float"),
    Trial("interpolate upsample", [
        "{pick(n(), s[2:])}, mode='{pick('nearest', 'area', 'nearest-exact')}'",
        "scale_factor={pick(2, 1.5, 1)}, mode='{['linear', 'bilinear', 'trilinear'][r - 3]}'",
        "{n()}, mode='bicubic', antialias={flag()}"], ranks(3), "float"),
    Trial("pixel_shuffle pixel_unshuffle channel_shuffle", ["{i(1, 2)}"], ranks(3), "float"),
    Trial("F: unfold", ["{i(1, 2)}, " + SLIDING], ranks(3, 4), "float"),
    Trial("fold", ["(1, {s[-1]}), 1", "2, 2"], ranks(2, 3), "float"),
    Trial("grid_sample", ["{t([s[0], *[n() for e in s[2:]], r - 2])}"], ranks(4), "float"),
    Trial("affine_grid", ["^{t([s[0], r - 2, r - 1])}, {s}"], ranks(4), "float"),

    Trial("layer_norm rms_norm", ["{s[-1:]}, {t(s[-1:])}", "{s[i(0, r - 1):]}", "[3]"],
          ranks(1), "float"),
    Trial("batch_norm instance_norm", ["{t(s[1:2])}.clone(), {t(s[1:2])}.clone()",
                                       "None, None, None, None, True"], ranks(2), "float"),
    Trial("group_norm", ["{i(1, 2)}", "1, {t(s[1:2])}"], ranks(2), "float"),
    Trial("local_response_norm", ["2"], ranks(3), "float"),
    Trial("normalize", ["dim={d()}"], ranks(1), "float"),
    Trial("dropout alpha_dropout dropout1d dropout2d dropout3d",
          ["", "0.1, {flag()}", "{pick(0.0, 0.1, 1.0)}, {flag()}, {flag()}"], ranks(2), "float"),
    Trial("mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy kl_div "
          "binary_cross_entropy_with_logits", ["{t()}", "{t()}, reduction='none'"], dtypes="float"),
    Trial("cross_entropy nll_loss", ["{zeros(s[:1] + s[2:])}, reduction='{pick('sum', 'none')}'"],
          ranks(2), "float"),

    # The answer to a question is tried as the shape of a tensor.
    Trial("shape size ndim dim ndimension numel nelement stride strides storage_offset __len__ "
          "element_size itemsize nbytes", ["=torch.zeros({call()})"], ranks(1, 2)),
    Trial("is_contiguous is_floating_point is_complex", ["=torch.zeros(int({call()}))"]),
    Trial("is_contiguous", ["=torch.zeros(int(x.is_contiguous(" + FORMAT + ")))"]),
    Trial("flags", ["=torch.zeros(int(x.flags.c_contiguous), int(x.flags['F_CONTIGUOUS']))"]),
    Trial("promote_types", ["=torch.zeros(2, dtype={f}(x.dtype, {b()}.dtype))",
                            "=np.zeros(2, {f}(x.dtype, {b()}.dtype))"]),
    Trial("result_type", ["=torch.zeros(2, dtype={call(operand())})"]),
    Trial("dtype", ["=np.zeros(2, np.dtype('i2'))",
                    "={'np' if is_numpy else 'torch'}.zeros(2, dtype=x.dtype)"]),
    Trial("broadcast_shapes", ["=torch.zeros({f}(x.shape, {b()}.shape))"]),
    Trial("item __bool__ __int__ __float__ __index__ tolist",
          ["=x = x * 0 + 1; torch.zeros(int({call()}))"], ranks(0, 0)),
    Trial("__contains__", ["=torch.zeros(int(2 in x))"], ranks(1)),
    Trial("torch: equal any: allclose array_equal", ["=same = {call('x')}; x"]),
]

# A template is the arguments of the class, and then after "|" those of the call, if not just `x`.
LAYERS = [
    Trial("Identity Flatten ReLU ReLU6 SiLU Mish SELU Hardswish Hardsigmoid Sigmoid Tanh Softsign "
          "Tanhshrink LogSigmoid GELU LeakyReLU ELU CELU Hardtanh Softplus Softshrink Hardshrink "
          "PReLU GLU AlphaDropout Dropout Dropout1d Dropout2d Dropout3d", [""], ranks(2)),
    Trial("ReLU SiLU LeakyReLU Dropout", ["inplace=True"]),
    Trial("Unflatten", ["{d()}, (1, -1)"], ranks(1, 4)),
    Trial("Threshold", ["0.5, 0"]),
    Trial("Softmax LogSoftmax Softmin", ["{d()}"]),
    Trial("Linear", ["{pick(s[-1], s[-1], 3)}, {n()}, {flag()}"], ranks(1)),
    Trial("LazyLinear", ["{n()}"], ranks(1)),
    Trial("Bilinear", ["{s[-1]}, {s[-1]}, {n()} | x, {t()}"], ranks(1)),
    Trial("Embedding", ["3, {n()} | x.long()"], ranks(0, 4)),
    Trial("Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d", [
        "{" + CHANNELS + "}, {n()}, {i(1, 3)}, " + SLIDING,
        "{" + CHANNELS + "}, 4, {i(1, 3)}, padding=1, groups={i(1, 2)}, bias=False",
        "{" + CHANNELS + "}, {n()}, {i(2, 3)}, padding={pick(1, repr('same'))}, "
        "padding_mode='{pick('zeros', 'reflect', 'replicate', 'circular')}'"], ranks(2)),
    Trial("MaxPool1d MaxPool2d MaxPool3d AvgPool1d AvgPool2d AvgPool3d",
          [WINDOW + ", ceil_mode={flag()}"], ranks(2)),
    Trial("AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d AdaptiveAvgPool1d "
          "AdaptiveAvgPool2d AdaptiveAvgPool3d Upsample UpsamplingNearest2d UpsamplingBilinear2d "
          "PixelShuffle PixelUnshuffle ChannelShuffle Unfold LocalResponseNorm ZeroPad1d ZeroPad2d "
          "ZeroPad3d ReflectionPad1d ReflectionPad2d ReflectionPad3d ReplicationPad1d "
          "ReplicationPad2d ReplicationPad3d CircularPad1d CircularPad2d CircularPad3d",
          ["{i(1, 2)}"], ranks(3)),
    Trial("ConstantPad1d ConstantPad2d ConstantPad3d", ["{i(0, 2)}, 1.0"], ranks(3)),
    Trial("Fold", ["(1, {s[-1]}), 1"], ranks(2, 3)),
    Trial("LayerNorm RMSNorm", ["{s[-1]}", "{s[-2:]}, elementwise_affine={flag()}"], ranks(1)),
    Trial("GroupNorm", ["1, {s[1]}", "{s[1]}, {s[1]}, affine=False"], ranks(2)),
    Trial("BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm InstanceNorm1d InstanceNorm2d "
          "InstanceNorm3d", ["{s[1]}, affine={flag()}, track_running_stats={flag()}"], ranks(2)),
    Trial("MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss KLDivLoss",
          ["reduction='{pick('mean', 'none')}' | x, {t()}"]),
    Trial("CrossEntropyLoss NLLLoss", [" | x, {zeros(s[:1] + s[2:])}"], ranks(2)),
    Trial("CosineSimilarity", ["{d()} | x, {t()}"], ranks(1)),
    Trial("MultiheadAttention", [
        "{s[-1]}, {i(1, 2)}, batch_first={flag()} | x, x, x, need_weights={flag()}",
        "{s[-1]}, 1, kdim=5, vdim=5, add_bias_kv={flag()}, batch_first={flag()} | "
        "x, *[{t(resized(-1, 5))}] * 2, average_attn_weights={flag()}"], ranks(2, 3)),
    Trial("TransformerEncoderLayer",
          ["{s[-1]}, {i(1, 2)}, 4, batch_first={flag()}, norm_first={flag()}"], ranks(2, 3)),
    Trial("TransformerDecoderLayer", ["{s[-1]}, 1, 4, batch_first={flag()}, norm_first={flag()} | "
                                      "x, {t()}"], ranks(2, 3)),
    Trial("TransformerEncoder", ["nn.TransformerEncoderLayer({s[-1]}, {i(1, 2)}, 4, "
                                 "batch_first={flag()}, norm_first={flag()}), 2"], ranks(2, 3)),
    Trial("TransformerDecoder", ["nn.TransformerDecoderLayer({s[-1]}, 1, 4, norm_first={flag()}), "
                                 "2 | x, " + SEQUENCES], ranks(2, 3)),
    Trial("Transformer", ["{s[-1]}, 1, 1, 1, 4, batch_first={flag()} | x, {t()}"], ranks(2, 3)),
    Trial("LSTM GRU RNN", ["{s[-1]}, {n()}, {i(1, 2)}, batch_first={flag()}, "
                           "bidirectional={flag()}"], ranks(2, 3)),
    Trial("LSTMCell GRUCell RNNCell", ["{s[-1]}, {n()}", "{s[-1]}, {s[-1]} | x, "
          "{f'({t()}, {t()})' if name == 'LSTMCell' else t()}"], ranks(1, 2)),
]
# fmt: on
