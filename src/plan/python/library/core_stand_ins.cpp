// Python's built-in names, where Python itself says them most briefly.

#include <array>

#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

constexpr std::string_view kBuiltinsSource = R"(
Ellipsis = ...
NotImplemented = _native.not_implemented()
__debug__ = True
frozenset = set
class bytes: pass
class complex:
  def __new__(cls, *parts): return _native.unknown("complex numbers are not evaluated")

class BaseException:
  def __init__(self, *args, **details): self.args = args
  def __str__(self): return str(self.args[0]) if self.args else ""
class KeyboardInterrupt(BaseException): pass
class SystemExit(BaseException): pass
class Exception(BaseException): pass
class ArithmeticError(Exception): pass
class AssertionError(Exception): pass
class AttributeError(Exception): pass
class ImportError(Exception): pass
class LookupError(Exception): pass
class MemoryError(Exception): pass
class NameError(Exception): pass
class OSError(Exception): pass
class RuntimeError(Exception): pass
class StopIteration(Exception): pass
class SyntaxError(Exception): pass
class TypeError(Exception): pass
class ValueError(Exception): pass
class Warning(Exception): pass
class OverflowError(ArithmeticError): pass
class ZeroDivisionError(ArithmeticError): pass
class ModuleNotFoundError(ImportError): pass
class IndexError(LookupError): pass
class KeyError(LookupError): pass
class FileNotFoundError(OSError): pass
class NotImplementedError(RuntimeError): pass
EnvironmentError = IOError = OSError
DeprecationWarning = FutureWarning = RuntimeWarning = UserWarning = Warning

class property:
  def __init__(self, fget=None, fset=None, fdel=None, doc=None): self.fget, self.fset = fget, fset
  def __get__(self, instance, owner=None): return self if instance is None else self.fget(instance)
  def __set__(self, instance, value):
    if self.fset is None: raise AttributeError("the property has no setter")
    self.fset(instance, value)
  def getter(self, fget): return property(fget, self.fset)
  def setter(self, fset): return property(self.fget, fset)
  def deleter(self, fdel): return self
class staticmethod:
  def __init__(self, function): self.__func__ = function
  def __get__(self, instance, owner=None): return self.__func__
  def __call__(self, /, *args, **kwargs): return self.__func__(*args, **kwargs)
class classmethod:
  def __init__(self, function): self.__func__ = function
  def __get__(self, instance, owner): return _native.method(self.__func__, owner)

def enumerate(iterable, start=0): return zip(range(start, 1 << 62), iterable)
def map(function, *iterables): return (function(*items) for items in zip(*iterables))
def filter(function, iterable): return (item for item in iterable if (function or bool)(item))
def reversed(items): return iter(list(items)[::-1])
def sum(iterable, start=0):
  for item in iterable: start = start + item
  return start
def abs(value):
  if isinstance(value, (int, float)): return -value if value < 0 else value
  return value.__abs__()
def divmod(a, b): return a // b, a % b
def pow(base, exp, mod=None): return base ** exp if mod is None else base ** exp % mod
class open:
  "Only a source file that is already loaded can be read."
  def __init__(self, path, *args, **kwargs): self.path = path
  def __enter__(self): return self
  def __exit__(self, *problem): return False
  def __getattr__(self, name): return _native.unknown("the code's files are not opened")
  def __iter__(self): return self.lines
  def read(self):
    module = _native.loaded(self.path)
    return self.text if module is None else _native.source(module)
def vars(value): return value.__dict__
def dir(value):
  if _native.is_module(value): return _native.Namespace(value)
  owners = (value if isinstance(value, type) else type(value)).__mro__
  return sorted({name for owner in (value, *owners) for name in _native.attributes(owner)})
)";

// A class `of_T` gives its methods to the built-in type T.
constexpr std::string_view kMethodsSource = R"(
class of_int:
  def bit_length(self): return 0 if self == 0 else len(format(abs(self), "b"))
  def is_integer(self): return True
  def item(self): return self
class of_float:
  def is_integer(self): return self % 1 == 0
  def item(self): return self
class of_tuple:
  def count(self, wanted): return sum(1 for item in self if item == wanted)
  def index(self, wanted, start=0):
    for i in range(start, len(self)):
      if self[i] is wanted or self[i] == wanted: return i
    raise ValueError("the item is not there")
class of_Size:
  def numel(self): return math.prod(self)
class of_list:
  count, index = of_tuple.count, of_tuple.index
  def copy(self): return list(self)
  def clear(self): self[:] = []
  def insert(self, i, item): self[i:i] = [item]
  def remove(self, item): del self[self.index(item)]
  def reverse(self): self[:] = self[::-1]
  def sort(self, **options): self[:] = sorted(self, **options)
  def pop(self, i=-1):
    item = self[i]
    del self[i]
    return item
class of_dict:
  def copy(self): return dict(self) if type(self) is dict else _native.copy(self)
  def clear(self):
    for key in dict.keys(self): dict.pop(self, key)
  def setdefault(self, key, default=None):
    if key not in self: self[key] = default
    return self[key]
  def popitem(self, last=True):
    key = dict.keys(self)[-1 if last else 0]
    return key, dict.pop(self, key)
  def fromkeys(keys, value=None): return {key: value for key in keys}
class of_set:
  def add(self, item): self.update((item,))
  def copy(self): return set(self)
  def clear(self): self.difference_update(list(self))
  def remove(self, item):
    if item not in self: raise KeyError(item)
    self.discard(item)
  def pop(self):
    item = list(self)[0]
    self.discard(item)
    return item
  def union(self, *others): return {item for other in (self, *others) for item in other}
  def intersection(self, other): return self & set(other)
  def difference(self, other): return self - set(other)
  def symmetric_difference(self, other): return self ^ set(other)
  def difference_update(self, other):
    for item in other: self.discard(item)
  def intersection_update(self, other): self.difference_update(self - set(other))
  def issubset(self, other): return self <= set(other)
  def issuperset(self, other): return self >= set(other)
  def isdisjoint(self, other): return not self & set(other)
class of_slice:
  def indices(self, size):
    picked = range(size)[self]
    return picked.start, picked.start + len(picked) * picked.step, picked.step
class of_generator:
  def close(self): pass
class of_dtype:
  name = property(lambda self: str(self).rpartition(".")[2])
  is_floating_point = property(lambda self: "float" in str(self))
  is_complex = property(lambda self: "complex" in str(self))
class of_str:
  def replace(self, old, new, count=-1): return new.join(self.split(old, count))
  def count(self, part): return len(self.split(part)) - 1
  def rsplit(self, sep=None, maxsplit=-1):
    return [part[::-1] for part in self[::-1].split(sep and sep[::-1], maxsplit)][::-1]
  def splitlines(self): return self.removesuffix("\n").split("\n") if self else []
  def partition(self, sep):
    parts = self.split(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else (self, "", "")
  def rpartition(self, sep):
    parts = self.rsplit(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else ("", "", self)
  def find(self, part, start=0):
    return len(self[:start] + self[start:].partition(part)[0]) if part in self[start:] else -1
  def rfind(self, part): return len(self.rpartition(part)[0]) if part in self else -1
  def index(self, part, start=0):
    if part not in self[start:]: raise ValueError("the part is not there")
    return self.find(part, start)
  def removeprefix(self, part): return self[len(part):] if self.startswith(part) else self
  def removesuffix(self, part): return self[:len(self) - len(part)] if self.endswith(part) else self
  def capitalize(self): return self[:1].upper() + self[1:].lower()
  def islower(self): return self == self.lower() != self.upper()
  def isupper(self): return self == self.upper() != self.lower()
  def ljust(self, width, fill=" "): return self + fill * (width - len(self))
  def rjust(self, width, fill=" "): return fill * (width - len(self)) + self
  def zfill(self, width): return self.rjust(width, "0")
  def format(self, /, *args, **kwargs):
    text, *fields = self.replace("{{", "\0").replace("}}", "\1").split("{")
    for position, field in enumerate(fields):
      field, _, rest = field.partition("}")
      field, _, spec = field.partition(":")
      field, _, conversion = field.partition("!")
      name, *path = field.split(".")
      value = args[int(name or position)] if name.isdigit() or not name else kwargs[name]
      for step in path: value = getattr(value, step)
      text += format(repr(value) if conversion == "r" else value, spec) + rest
    return text.replace("\0", "{").replace("\1", "}")
)";

constexpr std::string_view kHelpersSource = R"(
from copy import copy
null, true, false, NaN, Infinity = None, True, False, float("nan"), float("inf")
missing = object()
def same(value, /, *args, **kwargs): return value
def nothing(*args, **kwargs): pass
def never(*args, **kwargs): return False
def decorator(value=None, /, *args, **kwargs):
  "Leaves a definition as it is, whether or not it is first given options."
  return value if callable(value) else same
def options(*args, **kwargs): return same
def einsum(*args):
  from einops import einsum
  return torch.einsum(*args) if isinstance(args[0], str) else einsum(*args)
def Tensor(*args, **kwargs): return torch.FloatTensor(*args, **kwargs)
def NoneType(): pass
def unbound(name): return lambda tensor, /, *args, **kwargs: getattr(tensor, name)(*args, **kwargs)

class Silent:
  "A logger, a lock or anything else that no plan depends on."
  def __init__(self, *args, **kwargs): pass
  def __getattr__(self, name): return self
  def __call__(self, *args, **kwargs): return self
  def __bool__(self): return False
  def __enter__(self): return self
  def __exit__(self, *problem): return False

class Namespace:
  "The names of a module, which are not listed, as each runs only when it is read."
  def __init__(self, module): self.module = module
  def __contains__(self, name): return hasattr(self.module, name)
  def __getitem__(self, name):
    if name not in self: raise KeyError(name)
    return getattr(self.module, name)
  def __setitem__(self, name, value): setattr(self.module, name, value)
  def __iter__(self): return _native.unknown("the names of a module are not listed")
  def get(self, name, default=None): return getattr(self.module, name, default)

class Flags(dict):
  "Of a NumPy array."
  def __init__(self, c, f):
    self.update(C_CONTIGUOUS=c, CONTIGUOUS=c, C=c, F_CONTIGUOUS=f, FORTRAN=f, F=f, FNC=f and not c, FORC=f or c)
  def __getattr__(self, key): return self[key.upper()]

class JsonDict(dict):
  def __getattr__(self, name):
    if name not in self: raise AttributeError(name)
    return self[name]
  def __setattr__(self, name, value): self[name] = value
class JsonObject:
  def __init__(self, members):
    for name in members: setattr(self, name, members[name])
  def __getitem__(self, name): return self.__dict__[name]

from collections.abc import MutableMapping
class AttributeDict(MutableMapping):
  def __init__(self, owner): self.owner = owner
  def __contains__(self, name): return _native.has_own(self.owner, name)
  def __getitem__(self, name):
    if name not in self: raise KeyError(name)
    return _native.own(self.owner, name, None)
  def __setitem__(self, name, value): object.__setattr__(self.owner, name, value)
  def __delitem__(self, name): delattr(self.owner, name)
  def __iter__(self): return iter(_native.attributes(self.owner))
  def __len__(self): return len(_native.attributes(self.owner))
  def copy(self): return _native.attributes(self.owner)
)";

constexpr auto kCoreStandIns = std::to_array<StandIn>({
    {"builtins", kBuiltinsSource},
    {"_methods", kMethodsSource},
    {"_native", kHelpersSource},
});

}  // namespace

std::span<const StandIn> core_stand_ins() { return kCoreStandIns; }

}  // namespace tenspect::python
