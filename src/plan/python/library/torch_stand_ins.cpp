// The parts of PyTorch that are no op and no layer: `nn.Module`, its containers, and the modes.

#include <array>

#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

// A module keeps its children, parameters and buffers as plain attributes.
constexpr std::string_view kModulesSource = R"(
class Parameter(Tensor):
  def __new__(cls, data=None, requires_grad=True):
    return _native.parameter(torch.empty(0) if data is None else data, requires_grad)
def Buffer(data, persistent=True):
  data._is_buffer = True
  return data

class _Members(_native.AttributeDict):
  def __init__(self, owner, find): self.owner, self.find = owner, find
  def __contains__(self, name): return name in self.find()
  def __iter__(self): return iter(self.find())
  def __len__(self): return len(self.find())

class _Hook:
  def __init__(self, hooks, hook, prepend=False, with_kwargs=False, **options):
    self.hooks, self.hook, self.with_kwargs = hooks, hook, with_kwargs
    hooks.insert(0 if prepend else len(hooks), self)
  def remove(self): self.hooks.remove(self)

class Module:
  training = True
  _buffer_names = _before = _after = ()
  _compiled_call_impl = None
  def __init__(self, *args, **kwargs): pass
  def __call__(self, /, *args, **kwargs):
    if self._before or self._after: return self._call_with_hooks(args, kwargs)
    return self.forward(*args, **kwargs)
  def _call_with_hooks(self, args, kwargs):
    for each in list(self._before):
      changed = each.hook(self, args, kwargs) if each.with_kwargs else each.hook(self, args)
      if changed is None: continue
      if each.with_kwargs: args, kwargs = changed
      else: args = changed if isinstance(changed, tuple) else (changed,)
    result = self.forward(*args, **kwargs)
    for each in list(self._after):
      changed = each.hook(self, args, kwargs, result) if each.with_kwargs else each.hook(self, args, result)
      if changed is not None: result = changed
    return result
  def register_forward_pre_hook(self, hook, **options):
    self._before = self._before or []
    return _Hook(self._before, hook, **options)
  def register_forward_hook(self, hook, **options):
    self._after = self._after or []
    return _Hook(self._after, hook, **options)
  def __getattr__(self, name): raise AttributeError(name)
  def forward(self, *args, **kwargs): raise NotImplementedError(f"{type(self).__name__} has no forward")
  def add_module(self, name, module): object.__setattr__(self, name, module)
  register_module = register_parameter = add_module
  def register_buffer(self, name, tensor, persistent=True):
    self._buffer_names = (*self._buffer_names, name)
    object.__setattr__(self, name, tensor)
  _modules = property(lambda self: _Members(self, lambda: _native.attributes(self, Module)))
  _parameters = property(lambda self: _Members(self, lambda: _native.attributes(self, Parameter)))
  def _find_buffers(self):
    marked = [name for name, each in _native.attributes(self, Tensor).items()
              if not _native.is_unknown(each) and _native.has_own(each, "_is_buffer")]
    return dict.fromkeys((*self._buffer_names, *marked))
  _buffers = property(lambda self: _Members(self, self._find_buffers))
  def named_children(self): return iter(_native.attributes(self, Module).items())
  def children(self): return iter(_native.attributes(self, Module).values())
  def named_modules(self, memo=None, prefix="", remove_duplicate=True):
    found, seen = [], set()
    def visit(module, name):
      if id(module) in seen: return
      if remove_duplicate: seen.add(id(module))
      found.append((name, module))
      for key, child in _native.attributes(module, Module).items():
        if not _native.is_unknown(child): visit(child, f"{name}.{key}" if name else key)
    visit(self, prefix)
    return iter(found)
  def modules(self): return (module for _, module in self.named_modules())
  def _named(self, members, prefix, recurse):
    for path, module in self.named_modules(prefix=prefix) if recurse else [(prefix, self)]:
      for name, tensor in members(module).items():
        if tensor is not None: yield f"{path}.{name}" if path else name, tensor
  def named_parameters(self, prefix="", recurse=True, remove_duplicate=True):
    return self._named(lambda module: _native.attributes(module, Parameter), prefix, recurse)
  def named_buffers(self, prefix="", recurse=True, remove_duplicate=True):
    return self._named(lambda module: module._buffers, prefix, recurse)
  def parameters(self, recurse=True): return (each for _, each in self.named_parameters("", recurse))
  def buffers(self, recurse=True): return (each for _, each in self.named_buffers("", recurse))
  def state_dict(self, **options): return dict([*self.named_parameters(), *self.named_buffers()])
  def get_submodule(self, path):
    for name in path.split(".") if path else (): self = getattr(self, name)
    return self
  get_parameter = get_buffer = get_submodule
  def apply(self, function):
    for child in _native.attributes(self, Module).values(): child.apply(function)
    function(self)
    return self
  def train(self, mode=True):
    object.__setattr__(self, "training", mode)
    for child in _native.attributes(self, Module).values():
      if not _native.is_unknown(child): child.train(mode)
    return self
  def eval(self): return self.train(False)
  def requires_grad_(self, requires_grad=True):
    for each in self.parameters(): each.requires_grad = requires_grad
    return self
  def to(self, *args, dtype=None, memory_format=None, **options):
    for each in args:
      if _native.is_unknown(each): continue
      if isinstance(each, (torch.dtype, Tensor)): dtype = getattr(each, "dtype", each)
    if dtype is None and memory_format is None: return self
    for each in [*self.parameters(), *self.buffers()]:
      if _native.is_unknown(each): continue
      if dtype is not None and each.dtype.is_floating_point: each.data = each.to(dtype)
      if memory_format is not None and each.dim() in (4, 5):
        each.data = torch.empty_like(each, memory_format=memory_format)
    return self
  def type(self, dtype): return self.to(dtype)
  def float(self): return self.to(torch.float32)
  def double(self): return self.to(torch.float64)
  def half(self): return self.to(torch.float16)
  def bfloat16(self): return self.to(torch.bfloat16)
  def cuda(self, *args, **kwargs): return self
  cpu = to_empty = share_memory = cuda
  def _get_name(self): return self.__class__.__name__
  def _ignore(self, *args, **kwargs): return _native.Silent()
  compile = zero_grad = load_state_dict = register_full_backward_hook = _ignore
  _register_load_state_dict_pre_hook = register_load_state_dict_pre_hook = _ignore
  _register_state_dict_hook = register_load_state_dict_post_hook = _ignore

class _Container(Module):
  "Its members are the attributes that `_keys` names."
  _keys = ()
  def add_module(self, name, module):
    if name not in self._keys: object.__setattr__(self, "_keys", (*self._keys, name))
    object.__setattr__(self, name, module)
  def __setattr__(self, name, value):
    if not _native.is_unknown(value) and isinstance(value, Module): self.add_module(name, value)
    else: object.__setattr__(self, name, value)
  def _values(self): return [_native.own(self, key, None) for key in self._keys]
  def __len__(self): return len(self._keys)

class ModuleList(_Container):
  def __init__(self, modules=None):
    if modules is not None: self.extend(modules)
  def __iter__(self): return iter(self._values())
  def __getitem__(self, i):
    return ModuleList(self._values()[i]) if isinstance(i, slice) else _native.own(self, self._keys[i], None)
  def __setitem__(self, i, module): self.add_module(self._keys[i], module)
  def __delitem__(self, i): self.pop(i)
  def __add__(self, other): return ModuleList([*self, *other])
  def append(self, module):
    self.add_module(str(len(self._keys)), module)
    return self
  def extend(self, modules):
    for module in modules: self.append(module)
    return self
  __iadd__ = extend
  def _rebuild(self, change):
    modules = self._values()
    result = change(modules)
    for key in self._keys: delattr(self, key)
    self._keys = ()
    self.extend(modules)
    return result
  def insert(self, i, module): self._rebuild(lambda modules: modules.insert(i, module))
  def pop(self, i): return self._rebuild(lambda modules: modules.pop(i))

class Sequential(_Container):
  __iter__, __setitem__, __delitem__ = ModuleList.__iter__, ModuleList.__setitem__, ModuleList.__delitem__
  append, extend, __iadd__ = ModuleList.append, ModuleList.extend, ModuleList.extend
  insert, pop, _rebuild = ModuleList.insert, ModuleList.pop, ModuleList._rebuild
  def __init__(self, *modules):
    if len(modules) == 1 and not _native.is_unknown(modules[0]) and isinstance(modules[0], dict):
      for name, module in modules[0].items(): self.add_module(name, module)
    else: self.extend(modules)
  def __getitem__(self, i):
    if isinstance(i, slice): return Sequential(dict(zip(self._keys[i], self._values()[i])))
    return _native.own(self, self._keys[i], None)
  def __add__(self, other): return Sequential(*self, *other)
  def forward(self, input):
    for module in self: input = module(input)
    return input

class ModuleDict(_Container):
  def __init__(self, modules=None): self.update(modules or ())
  def __getitem__(self, key):
    if key not in self._keys: raise KeyError(key)
    return _native.own(self, key, None)
  def __setitem__(self, key, module): self.add_module(key, module)
  def __contains__(self, key): return key in self._keys
  def __iter__(self): return iter(self._keys)
  def keys(self): return list(self._keys)
  def values(self): return self._values()
  def items(self): return list(zip(self._keys, self._values()))
  def update(self, modules):
    for key, module in dict(modules).items(): self.add_module(key, module)

def _as_parameter(value):
  return Parameter(value) if isinstance(value, Tensor) and not isinstance(value, Parameter) else value
class ParameterList(ModuleList):
  def add_module(self, name, value): super().add_module(name, _as_parameter(value))
class ParameterDict(ModuleDict):
  def add_module(self, name, value): super().add_module(name, _as_parameter(value))
)";

constexpr std::string_view kTorchSource = R"(
from contextlib import ContextDecorator
from packaging.version import Version
from _native import nothing as manual_seed, nothing as set_printoptions, nothing as set_num_threads
from _native import nothing as _check, nothing as save, decorator as compile
from _native import never as is_autocast_enabled, never as is_autocast_cpu_enabled
from _native import never as is_inference_mode_enabled, never as are_deterministic_algorithms_enabled
class _Version(str):
  def __lt__(self, other): return Version(self) < other
  def __le__(self, other): return Version(self) <= other
  def __gt__(self, other): return Version(self) > other
  def __ge__(self, other): return Version(self) >= other
__version__ = _Version("2.10.0")
def is_tensor(value): return isinstance(_native.as_tensor(value), Tensor)
def _assert(condition, message):
  assert condition, message
def sym_int(value): return int(value)
def set_default_dtype(dtype): _native.assume("the default dtype is taken to stay float32")
def get_default_dtype(): return torch.float32
def get_autocast_dtype(device_type): return torch.bfloat16
def get_default_device(): return device("cpu")
class device:
  def __init__(self, type, index=None):
    self.type, self.index = "cpu" if _native.is_unknown(type) else str(type).partition(":")[0], index
  def __str__(self): return self.type
  def __eq__(self, other): return isinstance(other, device) and self.type == other.type
  def __hash__(self): return hash(self.type)
  def __enter__(self): return self
  def __exit__(self, *problem): return False
class finfo:
  def __init__(self, dtype=torch.float32):
    fraction, exponent = {"float16": (10, 15), "bfloat16": (7, 127), "float32": (23, 127), "float64": (52, 1023)}[dtype.name]
    self.eps, self.bits, self.dtype = 2.0 ** -fraction, 8 * dtype.itemsize, dtype
    self.max = (2 - self.eps) * 2.0 ** exponent
    self.min = -self.max
    self.tiny = self.smallest_normal = 2.0 ** (1 - exponent)
class iinfo:
  def __init__(self, dtype):
    self.bits, is_signed = 8 * dtype.itemsize, dtype.name.startswith("int")
    self.max = (2 ** (self.bits - 1 - is_signed) - 1) * 2 + 1
    self.min = -self.max - 1 if is_signed else 0

class enable_grad(ContextDecorator):
  mode = True
  def __new__(cls, function=None, **options):
    return object.__new__(cls)(function) if callable(function) else object.__new__(cls)
  def _fresh(self): return _native.copy(self)
  def __enter__(self): self.before = _native.enable_grad(self.mode)
  def __exit__(self, *problem): _native.enable_grad(self.before)
class no_grad(enable_grad): mode = False
class inference_mode(no_grad):
  def __init__(self, mode=True): self.mode = not mode
class set_grad_enabled(enable_grad):
  def __init__(self, mode): self.mode, self.before = mode, _native.enable_grad(mode)
  def __enter__(self): _native.enable_grad(self.mode)
  def __call__(self, function):
    _native.enable_grad(self.before)
    return (enable_grad if self.mode else no_grad)(function)
class autocast(ContextDecorator):
  def __init__(self, device_type="cuda", dtype=None, enabled=True, **options): self.enabled = enabled
  def __enter__(self):
    if _native.is_unknown(self.enabled) or self.enabled: _native.assume("autocast is taken to change no dtype")
  def __exit__(self, *problem): return False
)";

constexpr auto kTorchStandIns = std::to_array<StandIn>({
    {"torch.nn", kModulesSource},
    {"torch", kTorchSource},
    // Each takes a tensor, and gives the attribute of its name.
    {"_tensor", R"(
def device(tensor): return torch.device("cpu") if isinstance(tensor, Tensor) else "cpu"
def layout(tensor): return torch.strided
def is_cpu(tensor): return True
from _native import never as is_cuda, never as is_meta, never as is_mps, never as is_xla, never as is_xpu
from _native import never as is_nested, never as is_sparse, never as is_quantized
def register_hook(tensor): return _native.nothing
retain_grad = register_hook
def resize(tensor):
  def run(*shape, refcheck=True):
    shape = shape[0] if len(shape) == 1 else shape
    if isinstance(tensor, Tensor): return tensor.contiguous().view(shape)
    if tensor.flags.c_contiguous and np.prod(shape) == tensor.size: tensor.shape = shape
    else: tensor.strides = None  # It becomes unknown.
  return run
)"},
    {"numpy", R"(
class _Index:
  def __getitem__(self, index): return index
s_ = _Index()
)"},
    {"numpy.random", R"(
class Generator:
  def __getattr__(self, name): return getattr(np.random, name.replace("integers", "randint"))
def default_rng(seed=None): return Generator()
RandomState = default_rng
)"},
    {"torch.nn.modules.utils", R"(
def _ntuple(n, name=None): return lambda x: tuple(x) if isinstance(x, (tuple, list)) else (x,) * n
_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
)"},
    {"torch.nn.init", R"(
def _calculate_fan_in_and_fan_out(tensor):
  field = math.prod(tensor.shape[2:])
  return tensor.shape[1] * field, tensor.shape[0] * field
def calculate_gain(nonlinearity, param=0.01):
  return {"relu": 2 ** 0.5, "leaky_relu": (2 / (1 + param ** 2)) ** 0.5, "tanh": 5 / 3, "selu": 0.75}.get(nonlinearity, 1)
def constant_(tensor, val): return _fill(tensor, lambda: tensor.fill_(val))
def zeros_(tensor): return constant_(tensor, 0)
def ones_(tensor): return constant_(tensor, 1)
def _fill(tensor, write):
  if not _native.is_unknown(_native.as_tensor(tensor)):
    with torch.no_grad(): write()
  return tensor
def _random(tensor, *args, **kwargs):
  # A step for each weight would only slow a model's plan.
  if not _native.is_unknown(tensor) and isinstance(tensor, nn.Parameter): _native.forget_values(tensor)
  else: _fill(tensor, lambda: tensor.normal_())
  return tensor
def __getattr__(name): return _random
)"},
    {"torch.amp torch.amp.autocast_mode", R"(
from torch import autocast
from _native import decorator as custom_fwd, decorator as custom_bwd
def is_autocast_available(device_type): return True
)"},
    {"torch.cuda.amp", R"(
from _native import decorator as custom_fwd, decorator as custom_bwd
def autocast(enabled=True, *args, **kwargs): return torch.autocast(enabled=enabled)
)"},
    {"torch.cuda torch.mps torch.xpu torch.backends.mps torch.distributed", R"(
from _native import never as is_available, never as is_initialized, never as is_built
from _native import never as is_current_stream_capturing, nothing as synchronize, nothing as empty_cache
def device_count(): return 0
)"},
    {"torch.jit torch.jit.annotations torch.onnx torch.compiler torch._dynamo torch.fx "
     "torch.overrides",
     R"(
from _native import never as is_scripting, never as is_tracing, never as is_in_onnx_export
from _native import never as is_compiling, never as is_dynamo_compiling, never as is_exporting
from _native import never as has_torch_function, never as has_torch_function_unary, never as has_torch_function_variadic
from _native import decorator as script, decorator as script_if_tracing, decorator as ignore, decorator as unused
from _native import decorator as export, decorator as interface, decorator as disable, decorator as _overload_method
from _native import same as wrap, same as allow_in_graph, same as assume_constant_result, same as trace
from _native import nothing as mark_static_address, nothing as graph_break
def annotate(kind, value): return value
)"},
    {"torch.nn.attention torch.backends.cuda", R"(
from contextlib import nullcontext
def sdpa_kernel(*args, **kwargs):
  _native.assume("attention is taken to choose its kernel as it does by default")
  return nullcontext()
sdp_kernel = sdpa_kernel
)"},
    {"torch._C", R"(
from _native import never as _is_tracing, nothing as _get_tracing_state, nothing as _log_api_usage_once
)"},
    {"torch.fx._symbolic_trace", "from _native import never as is_fx_tracing\n"},
    {"torch.utils._pytree",
     "from _native import nothing as register_pytree_node, nothing as _register_pytree_node\n"},
    {"torch.utils.checkpoint", R"(
def checkpoint(function, *args, use_reentrant=None, preserve_rng_state=True, context_fn=None, **kwargs):
  return function(*args, **kwargs)
)"},
    {"torch.autograd torch.autograd.function", R"(
from torch import no_grad, enable_grad, set_grad_enabled
from _native import same as Variable, same as once_differentiable
class Function:
  @classmethod
  def apply(cls, *args, **kwargs):
    context = () if hasattr(cls, "setup_context") else (_native.Silent(),)
    with no_grad(): return cls.forward(*context, *args, **kwargs)
)"},
});

}  // namespace

std::span<const StandIn> torch_stand_ins() { return kTorchStandIns; }

}  // namespace tenspect::python
