// What model code uses of Python's standard library, and of the packages beside it.

#include <array>

#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

constexpr auto kStandardStandIns = std::to_array<StandIn>({
    {"math", R"(
pi, e, tau, inf, nan = 3.141592653589793, 2.718281828459045, 6.283185307179586, float("inf"), float("nan")
def log(x, base=None): return _native.log(x) if base is None else _native.log(x) / _native.log(base)
def pow(x, y): return float(x) ** y
def prod(numbers, start=1):
  for number in numbers: start = start * number
  return start
def gcd(a=0, *others):
  for b in others:
    while b: a, b = b, a % b
  return abs(a)
def lcm(a=1, *others):
  for b in others: a = a and abs(a * b) // gcd(a, b)
  return a
def isqrt(n):
  root = int(math.sqrt(n))
  return root - (root * root > n)
def factorial(n): return prod(range(1, n + 1))
def comb(n, k): return prod(range(n - k + 1, n + 1)) // factorial(k)
def isnan(x): return x != x
def isinf(x): return abs(x) == inf
def isfinite(x): return abs(x) < inf
def isclose(a, b, rel_tol=1e-9, abs_tol=0.0): return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
def radians(x): return x * pi / 180
)"},
    {"operator", R"(
def add(a, b): return a + b
def sub(a, b): return a - b
def mul(a, b): return a * b
def matmul(a, b): return a @ b
def truediv(a, b): return a / b
def floordiv(a, b): return a // b
def mod(a, b): return a % b
def and_(a, b): return a & b
def or_(a, b): return a | b
def neg(a): return -a
def eq(a, b): return a == b
def ne(a, b): return a != b
def lt(a, b): return a < b
def le(a, b): return a <= b
def gt(a, b): return a > b
def ge(a, b): return a >= b
def index(a): return int(a)
def getitem(a, b): return a[b]
def itemgetter(*keys): return lambda a: a[keys[0]] if len(keys) == 1 else tuple(a[key] for key in keys)
def attrgetter(path):
  from functools import reduce
  return lambda a: reduce(getattr, path.split("."), a)
)"},
    {"functools", R"(
WRAPPER_ASSIGNMENTS = ("__module__", "__name__", "__qualname__", "__doc__")
class partial:
  def __init__(self, func, /, *args, **keywords):
    if isinstance(func, partial):
      func, args, keywords = func.func, func.args + args, {**func.keywords, **keywords}
    self.func, self.args, self.keywords = func, args, keywords
  def __call__(self, /, *args, **keywords): return self.func(*self.args, *args, **{**self.keywords, **keywords})
def partialmethod(func, /, *args, **keywords):
  return lambda self, /, *more, **named: func(self, *args, *more, **{**keywords, **named})
def update_wrapper(wrapper, wrapped, *args, **kwargs):
  for name, value in _native.attributes(wrapped).items(): setattr(wrapper, name, value)
  wrapper.__name__ = getattr(wrapped, "__name__", "")
  wrapper.__wrapped__ = wrapped
  return wrapper
def wraps(wrapped, *args, **kwargs): return lambda wrapper: update_wrapper(wrapper, wrapped)
def reduce(function, iterable, *initial):
  value, *rest = *initial, *iterable
  for item in rest: value = function(value, item)
  return value
def cache(function):
  results = {}
  def cached(*args, **kwargs):
    key = args, tuple(kwargs.items())
    if key not in results: results[key] = function(*args, **kwargs)
    return results[key]
  cached.cache_clear = lambda: results.clear()
  return update_wrapper(cached, function)
def lru_cache(maxsize=128, typed=False): return cache(maxsize) if callable(maxsize) else cache
class cached_property:
  def __init__(self, func): self.func = func
  def __set_name__(self, owner, name): self.name = name
  def __get__(self, instance, owner=None):
    if instance is None: return self
    value = instance.__dict__[self.name] = self.func(instance)
    return value
)"},
    {"itertools", R"(
def count(start=0, step=1):
  while True:
    yield start
    start = start + step
def repeat(item, times=None): return (item for _ in (count() if times is None else range(times)))
def cycle(iterable):
  items = list(iterable)
  while items: yield from items
def chain(*iterables): return (item for iterable in iterables for item in iterable)
chain.from_iterable = lambda iterables: (item for iterable in iterables for item in iterable)
def islice(iterable, *bounds):
  bounds = slice(*bounds)
  start, step = bounds.start or 0, bounds.step or 1
  positions = count() if bounds.stop is None else range(bounds.stop)
  return (item for i, item in zip(positions, iterable) if i >= start and (i - start) % step == 0)
def accumulate(iterable, func=lambda a, b: a + b, initial=None):
  for i, item in enumerate(iterable if initial is None else chain([initial], iterable)):
    total = func(total, item) if i else item
    yield total
def product(*iterables, repeat=1):
  rows = [()]
  for items in [list(iterable) for iterable in iterables] * repeat:
    rows = [row + (item,) for row in rows for item in items]
  return iter(rows)
def permutations(iterable, r=None):
  items = list(iterable)
  picks = product(range(len(items)), repeat=len(items) if r is None else r)
  return (tuple(items[i] for i in pick) for pick in picks if len(set(pick)) == len(pick))
def combinations(iterable, r):
  items = list(iterable)
  return (tuple(items[i] for i in pick) for pick in permutations(range(len(items)), r) if list(pick) == sorted(pick))
def pairwise(iterable):
  items = list(iterable)
  return zip(items, items[1:])
def starmap(function, iterable): return (function(*args) for args in iterable)
def zip_longest(*iterables, fillvalue=None):
  lists = [list(iterable) for iterable in iterables]
  return zip(*[items + [fillvalue] * (max(map(len, lists)) - len(items)) for items in lists])
)"},
    {"collections", R"(
class OrderedDict(dict):
  def __init__(self, items=(), /, **kwargs):
    for key, value in dict(items, **kwargs).items(): self[key] = value
  def move_to_end(self, key): dict.__setitem__(self, key, dict.pop(self, key))
class defaultdict(dict):
  def __init__(self, default_factory=None, /, *args, **kwargs):
    self.default_factory = default_factory
    dict.update(self, *args, **kwargs)
  def __missing__(self, key):
    if self.default_factory is None: raise KeyError(key)
    self[key] = self.default_factory()
    return self[key]
class UserDict(dict):
  data = property(lambda self: self)
class deque(list):
  def __init__(self, items=()): self.extend(items)
  def popleft(self): return self.pop(0)
  def appendleft(self, item): self.insert(0, item)
def namedtuple(name, fields, defaults=None, **options):
  from typing import NamedTuple
  fields = fields.replace(",", " ").split() if isinstance(fields, str) else list(fields)
  given = dict(zip(reversed(fields), reversed(defaults or ())))
  return type(name, (NamedTuple,), {"__annotations__": dict.fromkeys(fields), **given})
)"},
    // A class with `_accepts` also counts as its instances what that accepts.
    {"collections.abc", R"(
def _having(kinds, method): return lambda value: isinstance(value, kinds) or hasattr(type(value), method)
_sized = (str, tuple, list, dict, set, range, torch.Tensor, np.ndarray)
_generator = type(iter(()))
class Callable: _accepts = callable
class Hashable: _accepts = lambda value: not isinstance(value, (list, dict, set))
class Sized: _accepts = _having(_sized, "__len__")
class Collection: _accepts = _having(_sized, "__len__")
class Iterable: _accepts = _having((_sized, _generator), "__iter__")
class Iterator: _accepts = _having(_generator, "__next__")
Generator = Iterator
class Sequence(Iterable): _accepts = lambda value: isinstance(value, (str, tuple, list, range))
class MutableSequence(Sequence): _accepts = lambda value: isinstance(value, list)
class Set(Iterable): _accepts = lambda value: isinstance(value, set)
class Mapping(Iterable):
  _accepts = lambda value: isinstance(value, dict)
  def __contains__(self, key): return key in self.keys()
  def get(self, key, default=None): return self[key] if key in self else default
  def keys(self): return [key for key in self]
  def values(self): return [self[key] for key in self]
  def items(self): return [(key, self[key]) for key in self]
class MutableMapping(Mapping):
  _accepts = Mapping._accepts
  setdefault = dict.setdefault
  def update(self, items=(), /, **kwargs):
    for key, value in dict(items, **kwargs).items(): self[key] = value
  def pop(self, key, *default):
    if default and key not in self: return default[0]
    value = self[key]
    del self[key]
    return value
)"},
    {"numbers", R"(
class Number: _accepts = lambda value: isinstance(value, (int, float))
class Integral: _accepts = lambda value: isinstance(value, int)
Real = Number
)"},
    {"typing", R"(
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence, Sized
from collections.abc import Collection, Hashable, MutableSequence
from _native import same as final, same as overload, same as override, same as no_type_check
from _native import same as runtime_checkable, options as deprecated, options as dataclass_transform
TYPE_CHECKING = False
Dict, List, Set, Tuple, Type = dict, list, set, tuple, type
def cast(kind, value): return value
def TypeVar(*args, **kwargs):
  from typing import Any
  return Any
ParamSpec = NewType = TypeVar
class TypedDict:
  def __new__(cls, *args, **kwargs): return dict(*args, **kwargs)
class NamedTuple(tuple):
  _fields = ()
  def __init_subclass__(cls):
    if cls._fields: return
    cls._fields = tuple(cls.__annotations__)
    cls._field_defaults = {name: cls.__dict__[name] for name in cls._fields if name in cls.__dict__}
    for i, name in enumerate(cls._fields): setattr(cls, name, property(lambda self, i=i: self[i]))
  def __new__(cls, /, *args, **kwargs):
    given = {**cls._field_defaults, **dict(zip(cls._fields, args)), **kwargs}
    if len(args) > len(cls._fields) or set(given) != set(cls._fields):
      raise TypeError(f"{cls.__name__} takes {cls._fields}")
    return tuple.__new__(cls, [given[name] for name in cls._fields])
  def _asdict(self): return dict(zip(self._fields, self))
  def _replace(self, **changes): return type(self)(**{**self._asdict(), **changes})
)"},
    {"abc", "from _native import same as abstractmethod\n"},
    {"types", R"(
FunctionType = LambdaType = type(lambda: None)
BuiltinFunctionType, NoneType, GeneratorType = type(len), type(None), type(iter(()))
MethodType, MappingProxyType = type(_native.method(len, None)), dict
class SimpleNamespace:
  def __init__(self, **members): self.__dict__.update(members)
)"},
    {"argparse", "from types import SimpleNamespace as Namespace\n"},
    {"dataclasses", R"(
MISSING = _native.missing
class Field:
  def __init__(self, default=MISSING, default_factory=MISSING, init=True, kw_only=False, metadata=None, **others):
    self.default, self.default_factory, self.init = default, default_factory, init
    self.kw_only, self.metadata = kw_only, metadata or {}
field = Field
def _initialize(cls, self, args, kwargs):
  members = cls.__dataclass_fields__.values()
  names = [member.name for member in members if member.init and not member.kw_only]
  if len(args) > len(names): raise TypeError(f"{cls.__name__} takes {len(names)} positional arguments")
  given = {**dict(zip(names, args)), **kwargs}
  for member in members:
    if member.name in given: value = given.pop(member.name)
    elif member.default_factory is not MISSING: value = member.default_factory()
    elif member.default is not MISSING: value = member.default
    elif member.init: raise TypeError(f"{cls.__name__} needs its argument '{member.name}'")
    else: continue
    (object.__setattr__ if cls._is_frozen else setattr)(self, member.name, value)
  if given: raise TypeError(f"{cls.__name__} has no field '{list(given)[0]}'")
  if hasattr(cls, "__post_init__"): self.__post_init__()
def dataclass(cls=None, /, init=True, eq=True, frozen=False, kw_only=False, **others):
  if cls is None: return lambda cls: dataclass(cls, init, eq, frozen, kw_only)
  members = {}
  for base in reversed(cls.__mro__): members.update(_native.own(base, "__dataclass_fields__", {}))
  for name, annotation in cls.__annotations__.items():
    if "ClassVar" in annotation or "KW_ONLY" in annotation: continue
    member = getattr(cls, name, MISSING)
    if isinstance(member, Field): setattr(cls, name, member.default)
    else: member = Field(member)
    member.name, member.type, member.kw_only = name, annotation, member.kw_only or kw_only
    members[name] = member
  cls.__dataclass_fields__, cls._is_frozen = members, frozen
  if init and "__init__" not in cls.__dict__:
    cls.__init__ = lambda self, /, *args, **kwargs: _initialize(cls, self, args, kwargs)
  if eq and "__eq__" not in cls.__dict__:
    cls.__eq__ = lambda self, other: type(self) is type(other) and astuple(self) == astuple(other)
    if frozen: cls.__hash__ = lambda self: hash(astuple(self))
  return cls
def is_dataclass(value): return hasattr(value, "__dataclass_fields__")
def fields(value): return tuple(value.__dataclass_fields__.values())
def astuple(value): return tuple(getattr(value, name) for name in value.__dataclass_fields__)
def asdict(value):
  members = zip(value.__dataclass_fields__, astuple(value))
  return {name: asdict(member) if is_dataclass(member) else member for name, member in members}
def replace(value, /, **changes):
  return type(value)(**{**{each.name: getattr(value, each.name) for each in fields(value) if each.init}, **changes})
)"},
    {"enum", R"(
from _native import same as unique
class auto: pass
class Enum:
  def __init_subclass__(cls):
    members, last = {}, 0
    for name, value in _native.attributes(cls).items():
      if name.startswith("_") or isinstance(value, (type(lambda: None), property, classmethod, staticmethod)): continue
      if isinstance(value, auto): value = name.lower() if issubclass(cls, str) else last + 1
      member = members[name] = object.__new__(cls, value)
      member.name, member.value, last = name, value, value
      setattr(cls, name, member)
    cls.__members__, cls._members_ = members, list(members.values())
  def __new__(cls, value):
    for member in cls._members_:
      if member is value or member.value == value: return member
    raise ValueError(f"{value!r} is no {cls.__name__}")
  def __class_getitem__(cls, name): return cls.__members__[name]
  def __str__(self): return f"{type(self).__name__}.{self.name}"
class IntEnum(int, Enum):
  def __str__(self): return str(self.value)
class StrEnum(str, Enum):
  def __str__(self): return self.value
)"},
    {"copy", R"(
def _copied(value, inner, memo):
  kind = type(value)
  if kind in (tuple, list, set): return kind([inner(item) for item in value])
  if kind is dict: return {key: inner(value[key]) for key in value}
  if not _native.is_instance(value) or hasattr(kind, "_members_") or isinstance(value, tuple): return value
  result = memo[id(value)] = object.__new__(kind)
  if isinstance(value, dict): dict.update(result, {key: inner(item) for key, item in dict.items(value)})
  if isinstance(value, list): list.extend(result, map(inner, value))
  for name, member in _native.attributes(value).items(): object.__setattr__(result, name, inner(member))
  return result
def copy(value): return value if _native.is_unknown(value) else _copied(value, _native.same, {})
def deepcopy(value, memo=None):
  if _native.is_unknown(value): return value
  memo = {} if memo is None else memo
  if id(value) in memo: return memo[id(value)]
  if isinstance(value, nn.Parameter):
    return memo.setdefault(id(value), nn.Parameter(torch.empty_like(value), value.requires_grad))
  if isinstance(value, torch.Tensor):
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
  if isinstance(value, np.ndarray): return value.copy(order="K")
  if isinstance(value, type(_native.method(len, None))):
    return _native.method(value.__func__, deepcopy(value.__self__, memo))
  return _copied(value, lambda member: deepcopy(member, memo), memo)
)"},
    {"contextlib", R"(
from functools import wraps
class ContextDecorator:
  def _fresh(self): return self
  def __call__(self, function):
    @wraps(function)
    def inside(*args, **kwargs):
      with self._fresh(): return function(*args, **kwargs)
    return inside
class AbstractContextManager:
  def __enter__(self): return self
class nullcontext(ContextDecorator):
  def __init__(self, enter_result=None): self.enter_result = enter_result
  def __enter__(self): return self.enter_result
  def __exit__(self, *problem): return False
class suppress(nullcontext):
  def __init__(self, *kinds): self.kinds, self.enter_result = kinds, None
  def __exit__(self, kind, problem, trace): return isinstance(problem, self.kinds)
  def _guards_views(self): return any(kind is RuntimeError or kind is Exception or kind is BaseException for kind in self.kinds)
class ExitStack(AbstractContextManager):
  def __init__(self): self.entered = []
  def enter_context(self, manager):
    self.entered.append(manager)
    return manager.__enter__()
  def __exit__(self, *problem):
    swallows = False
    while self.entered:
      outcome = self.entered.pop().__exit__(*problem)
      if _native.is_unknown(outcome): swallows = outcome
      elif outcome: swallows, problem = True, (None, None, None)
    return swallows
class _Generated(ContextDecorator):
  def __init__(self, start): self.start = start
  def _fresh(self): return _Generated(self.start)
  def __enter__(self):
    self.generator = self.start()
    return next(self.generator)
  def __exit__(self, kind, problem, trace):
    if _native.is_unknown(problem): return self.generator.throw(problem)
    if problem is None: next(self.generator, None)
    else: self.generator.throw(problem)
    return True
def contextmanager(function):
  return wraps(function)(lambda *args, **kwargs: _Generated(lambda: function(*args, **kwargs)))
)"},
    {"inspect", R"(
from types import BuiltinFunctionType, FunctionType, MethodType, SimpleNamespace
class Parameter:
  POSITIONAL_ONLY, POSITIONAL_OR_KEYWORD, VAR_POSITIONAL, KEYWORD_ONLY, VAR_KEYWORD = range(5)
  empty = _native.missing
  def __init__(self, name, kind, default=empty): self.name, self.kind, self.default = name, kind, default
_empty = Parameter.empty
def isclass(value): return isinstance(value, type)
def isfunction(value): return isinstance(value, FunctionType)
def ismethod(value): return isinstance(value, MethodType)
def isbuiltin(value): return isinstance(value, BuiltinFunctionType)
def unwrap(function):
  inner = _native.own(function, "__wrapped__", None)
  return function if inner is None else unwrap(inner)
def _parameters(function):
  if _native.is_unknown(function): return function
  if isclass(function): return _parameters(function.__init__)[1:]
  if ismethod(function): return _parameters(function.__func__)[1:]
  if isinstance(function, partial): return _parameters(function.func)[len(function.args):]
  if _native.is_instance(function): return _parameters(function.__call__)
  return [Parameter(*row) for row in _native.parameters(unwrap(function), _empty)]
def signature(function, **options):
  return SimpleNamespace(parameters={each.name: each for each in _parameters(function)}, empty=_empty)
def _code(function):
  rows = sorted(_native.parameters(function, _empty), key=lambda row: row[1] in (2, 4))
  return SimpleNamespace(co_varnames=tuple(row[0] for row in rows), co_name=function.__name__,
                         co_argcount=sum(row[1] < 2 for row in rows))
)"},
    {"re", R"py(
I = IGNORECASE = "(?i)"
M = MULTILINE = "(?m)"
S = DOTALL = "(?s)"
class Match:
  def __init__(self, text, spans): self.text, self.spans = text, spans
  def group(self, i=0): return None if self.start(i) < 0 else self.text[self.start(i):self.end(i)]
  __getitem__ = group
  def groups(self): return tuple(self.group(i) for i in range(1, len(self.spans)))
  def start(self, i=0): return self.spans[i][0]
  def end(self, i=0): return self.spans[i][1]
class Pattern:
  def __init__(self, pattern, flags=""): self.pattern = flags + pattern
  def _find(self, text, start, anchor):
    spans = _native.search(self.pattern, text, start, anchor)
    return spans and Match(text, spans)
  def search(self, text): return self._find(text, 0, 0)
  def match(self, text): return self._find(text, 0, 1)
  def fullmatch(self, text): return self._find(text, 0, 2)
  def finditer(self, text):
    found = self.search(text)
    while found:
      yield found
      found = self._find(text, max(found.end(), found.start() + 1), 0)
  def findall(self, text):
    return [each.groups() if len(each.spans) > 2 else each[len(each.spans) - 1] for each in self.finditer(text)]
  def _pieces(self, text, between):
    pieces, start = [], 0
    for found in self.finditer(text):
      pieces += [text[start:found.start()], *between(found)]
      start = found.end()
    return pieces + [text[start:]]
  def split(self, text): return self._pieces(text, Match.groups)
  def sub(self, new, text):
    if not callable(new) and "\\" in new: return _native.unknown("a group in a replacement is not evaluated")
    return "".join(self._pieces(text, lambda found: [new(found) if callable(new) else new]))
def compile(pattern, flags=""): return pattern if isinstance(pattern, Pattern) else Pattern(pattern, flags)
def search(pattern, text, flags=""): return compile(pattern, flags).search(text)
def match(pattern, text, flags=""): return compile(pattern, flags).match(text)
def fullmatch(pattern, text, flags=""): return compile(pattern, flags).fullmatch(text)
def findall(pattern, text, flags=""): return compile(pattern, flags).findall(text)
def split(pattern, text, flags=""): return compile(pattern, flags).split(text)
def sub(pattern, new, text, flags=""): return compile(pattern, flags).sub(new, text)
def escape(text): return "".join(each if each.isalnum() or each == "_" else "\\" + each for each in text)
)py"},
    {"os", R"(
class _Environment(dict):
  def __contains__(self, name):
    if dict.__contains__(self, name): return True
    _native.assume("these environment variables are taken to be unset", name)
    return False
  def get(self, name, default=None): return self[name] if name in self else default
environ = _Environment()
def getenv(name, default=None): return environ.get(name, default)
)"},
    {"sys", R"(
version_info, maxsize, platform = (3, 12, 0), 9223372036854775807, "linux"
class _Modules:
  def __contains__(self, name): return name in ("torch", "numpy") or _native.loaded(name) is not None
  def __getitem__(self, name):
    from importlib import import_module
    return _native.loaded(name) or import_module(name)
  def __setitem__(self, name, module): pass
  def get(self, name, default=None): return self[name] if name in self else default
modules = _Modules()
)"},
    {"logging warnings threading loguru", "def __getattr__(name): return _native.Silent()\n"},
    {"contextvars", R"(
class ContextVar:
  def __init__(self, name, default=None): self.value = default
  def get(self, default=None): return default if self.value is None else self.value
  def set(self, value):
    token, self.value = self.value, value
    return token
  def reset(self, token): self.value = token
)"},
    {"importlib importlib.util importlib.metadata", R"(
from types import SimpleNamespace
class PackageNotFoundError(ModuleNotFoundError): pass
def find_spec(name, package=None): return SimpleNamespace(name=name) if _native.is_installed(name) else None
def packages_distributions(): return {}
def distributions(): return []
def version(name):
  if not _native.is_installed(name): raise PackageNotFoundError(name)
  if name == "torch": return torch.__version__
  return _native.unknown(f"the version of {name} is not known")
)"},
    {"packaging.version", R"(
class Version:
  def __init__(self, text):
    parts = str(text).partition("+")[0].split(".")
    self.release = tuple(int(part) for part in parts if part.isdigit())
    self.major, self.minor, self.micro = self.key = (*self.release, 0, 0, 0)[:3]
    self.base_version = ".".join(map(str, self.release))
  def __str__(self): return self.base_version
  def __eq__(self, other): return self.key == Version(other).key
  def __lt__(self, other): return self.key < Version(other).key
  def __le__(self, other): return self.key <= Version(other).key
  def __gt__(self, other): return self.key > Version(other).key
  def __ge__(self, other): return self.key >= Version(other).key
parse = Version
)"},
    {"packaging.requirements", R"(
class Requirement:
  def __init__(self, text): self.text, self.specifier = text, self
  def contains(self, version, **options):
    _native.assume("these requirements are taken to be met", self.text)
    return True
)"},
    // Its elementwise ops, on patterns without brackets or groups.
    {"einx", R"py(
def _axes(words, spread):
  return [axis for word in words for axis in (range(-spread, 0) if word == "..." else [word])]
def _elementwise(op):
  def run(pattern, *operands):
    if any(letter in pattern for letter in "([+"): return _native.unknown(f"the pattern '{pattern}' is not evaluated")
    left, arrow, right = pattern.partition("->")
    terms = [term.split() for term in left.split(",")]
    spread = max([x.ndim - len(term) + 1 for x, term in zip(operands, terms) if "..." in term], default=0)
    wanted = _axes(right.split() if arrow else max(terms, key=len), spread)
    def aligned(x, term):
      axes = _axes(term, spread)
      if not axes: return x
      order = [axes.index(axis) for axis in wanted if axis in axes and axis != "1"]
      x = x if order == list(range(len(axes))) else x.permute(order)
      return x[tuple(slice(None) if axis in axes and axis != "1" else None for axis in wanted)]
    return op(*map(aligned, operands, terms))
  return run
add, subtract, multiply = map(_elementwise, (torch.add, torch.sub, torch.mul))
divide, where, maximum, minimum = map(_elementwise, (torch.div, torch.where, torch.maximum, torch.minimum))
less, less_equal, greater, greater_equal = map(_elementwise, (torch.lt, torch.le, torch.gt, torch.ge))
equal, not_equal = map(_elementwise, (torch.eq, torch.ne))
logical_and, logical_or = map(_elementwise, (torch.logical_and, torch.logical_or))
)py"},
    {"tqdm tqdm.auto", "from _native import same as tqdm\n"},
    // timm fills its registry by importing every model. This reads only the one that is asked for.
    {"timm.models._registry", R"(
def model_entrypoint(model_name, module_filter=None):
  from timm import models
  return getattr(models, model_name.partition(".")[0], None)
def is_model(model_name): return model_entrypoint(model_name) is not None
)"},
    // These read source files and the call stack, only to write documentation or a log.
    {"transformers.utils.auto_docstring", "from _native import decorator as auto_docstring\n"},
    {"transformers.utils.doc diffusers.utils.doc_utils", R"(
from _native import options as add_start_docstrings, options as add_end_docstrings
from _native import options as add_start_docstrings_to_model_forward, options as add_code_sample_docstrings
from _native import options as replace_return_docstrings, options as replace_example_docstring
)"},
    {"transformers.utils.logging diffusers.utils.logging",
     "from _native import Silent as get_logger\n"},
});

}  // namespace

std::span<const StandIn> standard_stand_ins() { return kStandardStandIns; }

}  // namespace tenspect::python
