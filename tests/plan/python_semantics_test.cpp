#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Requires that each unindented `assert` of `code` is decided and holds, as it does in CPython
/// 3.12. A plan passes over an assert that it cannot decide, so each is counted instead.
void check_asserts(std::string_view code) {
  std::string program = "held = 0";
  std::int64_t count = 0;
  for (const std::string_view line : words_of(code, '\n')) {
    const bool is_assert = line.starts_with("assert ");
    count += is_assert ? 1 : 0;
    program += is_assert ? "\nheld += 1 // bool(" + std::string(line.substr(7)) + ")"
                         : "\n" + std::string(line);
  }
  const Plan plan = plan_code({1}, program + "\nx.expand(held)");
  CHECK(plan.is_complete());
  CHECK(layout_of(plan).shape() == Shape{count});
}

TEST_CASE("numbers and text behave as in Python", "[plan]") {
  check_asserts(R"py(
import math, re
assert (-7 // 2, -7 % 3, 7 % -3, 2 ** -1, 7.5 // 2, 1 << 4, ~5) == (-4, 2, -2, 0.5, 3.0, 16, -6)
assert (round(2.5), round(3.5), round(1.256, 2), int(-2.7), int(" 12 "), float("1e3")) == (2, 4, 1.26, -2, 12, 1000)
assert 1 < 2 < 3 and not 1 < 3 < 2 and (0 or "a") == "a" and ([] and 1) == []
assert (divmod(7, 2), abs(-3), pow(2, 5), sum(range(5)), True + True) == ((3, 1), 3, 32, 10, 2)
assert (math.gcd(12, 18), math.lcm(4, 6), math.isqrt(17), math.ceil(7 / 2), math.log(8, 2)) == (6, 12, 4, 4, 3)
assert f"{3:03d}|{0.5:.2f}|{'a'!r}|{(1,)}|{2.0}|{None}" == "003|0.50|'a'|(1,)|2.0|None"
assert "%s_%02d" % ("a", 3) == "a_03" and "{}-{b}{{}}".format(1, b=2) == "1-2{}"
assert " a  b ".split() == ["a", "b"] and "a.b.c".rsplit(".", 1) == ["a.b", "c"]
assert "abcb".replace("b", "") == "ac" and "abcb".find("b", 2) == 3 and "abc"[::-1] == "cba"
assert "k=v".partition("=") == ("k", "=", "v") and "Ab".lower().startswith(("x", "a"))
assert re.split(r"(\d.*)", "k3") == ["k", "3", ""] and re.match(r"(\w+)-(x)?", "ab-").groups() == ("ab", None)
)py");
}

TEST_CASE("containers share, copy and order as in Python", "[plan]") {
  check_asserts(R"py(
import copy, itertools
from collections import OrderedDict, defaultdict, namedtuple
a = [3, 1, 2]; b = a; c = a[:]; b += [0]; a.sort(); a.insert(0, 9)
assert b == [9, 0, 1, 2, 3] and c == [3, 1, 2] and a.pop() == 3 and a[-1:0:-2] == [2, 0]
first, (second, *rest), last = 1, "xyz", 4
assert (first, second, rest, last) == (1, "x", ["y", "z"], 4)
d = {"b": 1, **dict(a=2)}; d.setdefault("c", []).append(1); d["b"] += 1
assert list(d.items()) == [("b", 2), ("a", 2), ("c", [1])] and d.pop("z", 7) == 7 and {1: 2}[1.0] == 2
assert {1, 2} | {3} == {3, 2, 1} and {1} < {1, 2} and sorted({n % 3 for n in range(9)}) == [0, 1, 2]
assert sorted(["bb", "a", "cc"], key=len, reverse=True) == ["bb", "cc", "a"] and max([], default=4) == 4
assert [i * j for i in range(3) if i for j in range(i + 1)] == [0, 1, 0, 2, 4]
assert list(zip(*enumerate("ab", 1))) == [(1, 2), ("a", "b")] and list(map(min, [1, 5], [4, 2])) == [1, 2]
assert list(itertools.accumulate([1, 2, 3])) == [1, 3, 6] and len(list(itertools.product("ab", repeat=3))) == 8
groups = defaultdict(list); groups[1].append(2); Pair = namedtuple("Pair", "h w", defaults=[5])
assert groups[1] == [2] and Pair(1).w == 5 and Pair(w=1, h=2) == (2, 1) and list(OrderedDict(z=1, y=2)) == ["z", "y"]
deep = copy.deepcopy(d); shallow = copy.copy(d); d["c"].append(2)
assert deep["c"] == [1] and shallow["c"] == [1, 2]
)py");
}

TEST_CASE("functions bind names and arguments as in Python", "[plan]") {
  check_asserts(R"py(
import functools, inspect
def spread(a, /, b=2, *more, c, **others): return a, b, more, c, others
assert spread(1, c=3, a=4) == (1, 2, (), 3, {"a": 4}) and spread(*range(4), **{"c": 0})[2] == (2, 3)
def remember(item, seen=[]):
    seen.append(item)
    return len(seen)
assert (remember(0), remember(0)) == (1, 2)
assert [f() for f in [lambda: i for i in range(2)]] == [1, 1]
def counter():
    n = 0
    def step():
        nonlocal n
        global total
        n += 1; total = n
    return step
step = counter(); step(); step()
assert total == 2 and (k := 5) == k
def doubled(f):
    @functools.wraps(f)
    def wrapper(*args): return 2 * f(*args)
    return wrapper
@doubled
def area(h, w=3): return h * w
assert area(2) == 12 and area.__name__ == "area" and inspect.signature(area).parameters["w"].default == 3
assert functools.partial(spread, 1, c=2)(c=5)[3] == 5 and functools.reduce(max, [1, 3, 2]) == 3
log = []
def numbers():
    for n in range(3):
        log.append(n)
        yield n
    yield from "ab"
lazy = numbers()
assert next(lazy) == 0 and log == [0] and list(lazy) == [1, 2, "a", "b"] and next(lazy, None) is None
)py");
}

TEST_CASE("classes inherit and dispatch as in Python", "[plan]") {
  check_asserts(R"py(
import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
class A:
    scale = 1
    def __init__(self): self.order = ["A"]; self.__own = 1
    @classmethod
    def make(cls): return cls()
    @staticmethod
    def twice(n): return 2 * n
    @property
    def size(self): return self.scale * 10
    @size.setter
    def size(self, value): self.scale = value // 10
class B(A):
    def __init__(self): super().__init__(); self.order.append("B")
class C(A):
    def __init__(self): super(C, self).__init__(); self.order.append("C")
class D(B, C):
    def __getattr__(self, name): return name
    def __len__(self): return 0
    def __radd__(self, other): return other + 1
d = D.make(); d.size = 30
assert d.order == ["A", "C", "B"] and (d.scale, A.scale, d.size, d.twice(2)) == (3, 1, 30, 4)
assert d.other == "other" and d._A__own == 1 and not d and 1 + d == 2 and type(d).__name__ == "D"
assert isinstance(d, (int, C)) and not hasattr(A(), "other") and isinstance(1, int | None)
assert isinstance((), Iterable) and not isinstance(3, Iterable) and isinstance({}, Mapping)
@dataclass
class Config:
    width: int
    depths: list = field(default_factory=list)
    def __post_init__(self): self.half = self.width // 2
assert replace(Config(4), width=8).half == 4 and Config(1) == Config(width=1, depths=[])
class Aliased:
    wide = 8
    def __getattribute__(self, name): return super().__getattribute__({"width": "wide"}.get(name, name))
assert Aliased().width == 8 and {1: 0, 2: 0}.keys() - {1} == {2}
class Format(str, enum.Enum):
    NCHW = "first"
    NHWC = "last"
assert Format("last") is Format.NHWC == "last" and [f.name for f in Format] == ["NCHW", "NHWC"]
)py");
}

TEST_CASE("control flows as in Python", "[plan]") {
  check_asserts(R"py(
from contextlib import contextmanager
log = []
for n in range(5):
    if n == 1: continue
    if n == 3: break
    log.append(n)
else: log.append("never")
while n: n -= 1
else: log.append("done")
assert log == [0, 2, "done"]
def attempt(key):
    try: value = {"a": 1}[key]
    except (TypeError, LookupError): return "missing"
    else: return value
    finally: log.append(key)
assert (attempt("a"), attempt("b"), log[-2:]) == (1, "missing", ["a", "b"])
@contextmanager
def guard():
    try: yield 7
    except ValueError as problem: log.append(str(problem))
with guard() as seven: raise ValueError("caught")
assert seven == 7 and log[-1] == "caught"
def kind(value):
    match value:
        case [first, *_] if first: return "list"
        case int() | None: return "scalar"
        case _: return "other"
assert [kind(v) for v in ([1], [0], 3, None)] == ["list", "other", "scalar", "scalar"]
)py");
}

TEST_CASE("modules hold their children and modes as in PyTorch", "[plan]") {
  check_asserts(R"py(
import copy, torch
from collections import OrderedDict
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(OrderedDict(wide=nn.Linear(2, 3), drop=nn.Dropout()))
        self.heads = nn.ModuleList([nn.Conv2d(2, 4, 3)])
        self.register_buffer("steps", torch.zeros(2, dtype=torch.long))
        self.scale = nn.Buffer(torch.ones(1))
    def forward(self, x): return self.body(x)
net = Net(); twin = copy.deepcopy(net).eval()
assert [name for name, _ in net.named_parameters()] == ["body.wide.weight", "body.wide.bias", "heads.0.weight", "heads.0.bias"]
assert net.body[-1].training and not twin.body.drop.training and len(list(net.modules())) == 6
hook = net.register_forward_hook(lambda module, args, output: output.t())
assert net(torch.zeros(5, 2)).shape == (3, 5) and twin(torch.zeros(5, 2)).shape == (5, 3)
net = net.half().to(memory_format=torch.channels_last)
assert net.heads[0].weight.stride() == (18, 1, 6, 2) and net.body.wide.bias.dtype == net.scale.dtype == torch.float16 and net.steps.dtype == torch.int64
with torch.no_grad(): inside = torch.is_grad_enabled()
assert not inside and torch.is_grad_enabled() and isinstance(net.body.wide.weight, nn.Parameter)
)py");
}

}  // namespace
}  // namespace tenspect::test
