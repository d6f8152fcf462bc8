#include <string>

#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// The first result's shape or "unknown", with ", incomplete" if so; or the error.
template <class MakePlan>
std::string outcome_from(const MakePlan& make) {
  try {
    const Plan plan = make();
    const bool is_known = !plan.results.empty() && plan.results.front();
    return (is_known ? list_text(plan.results.front()->layout.shape()) : "unknown") +
           (plan.is_complete() ? "" : ", incomplete");
  } catch (const Error& error) {
    return error.what();
  }
}

/// `code` follows an op on `x`, and sees the module `other`, whose source is missing.
std::string outcome_of(const std::string& code) {
  return outcome_from([&] { return plan_code({2, 3}, "import other\nx = x.t()\n" + code); });
}

std::string outcome_in(const std::string& file, const std::string& ops) {
  return outcome_from([&] { return make_plan({ops, std::nullopt, {file}}); });
}

TEST_CASE("what depends on an unknown is unknown", "[plan]") {
  for (const std::string code : {
           "other.f(x).view(-1)",
           "if other.flag(): x = x.t()\nx[0]",
           "x if other.flag() else x.t()",
           "x if other.MASK is None else x.t()",
           "x if isinstance(other.SIZE, int) else x.t()",
           "for _ in other.steps(): x = x[None]\nx[0]",
           "shape = [6]\nother.change(shape)\nx.reshape(shape)",
           "shape = [6]\nsame = shape\nif other.flag(): shape.append(1)\nx.reshape(same)",
           "shape = [6]\nshape.extend(other.more())\nx.reshape(shape)",
           "table = {'n': 6}\ntable[other.key()] = 3\nx.reshape(table['n'])",
           "same = x\nif other.flag(): x.t_()\nsame[0]",
           "def f(x):\n  if other.flag(): return x\n  return x.t()\nf(x)",
           "n = 6\ndef f():\n  global n\n  n = 3\nif other.flag(): f()\nx.reshape(n, -1)",
           "class A:\n n=6\n def f(s): s.n=3\na=A()\nif other.flag(): a.f()\nx.reshape(a.n, -1)",
           "class A(other.Base): pass\nA()(x)",
           "@other.wrap\ndef f(x): return x\nf(x)",
           "x.reshape(int(x.sum().item()), -1)",
           "if other.flag(): x.data = x.t()\nx[0]",
           "y = torch.empty(0)\ntorch.add(x, 1, out=y)\ny",
       }) {
    INFO(code);
    CHECK(outcome_of(code) == "unknown, incomplete");
  }
}

TEST_CASE("an unknown matters only where it reaches a tensor", "[plan]") {
  for (const std::string code : {
           "def never(): return other.f(x)\nx",
           "seed = other.seed()\nx",
           "if other.flag(): print(x.shape)\nx",
           "if other.flag() and False: x = x.t()\nx",
           "print(x.data_ptr(), x.untyped_storage().data_ptr())\nx",
           "if 0 in x[:, 0]: n = 1\nx",
           "assert other.flag()\nx * x.sum().item()",
       }) {
    INFO(code);
    CHECK(outcome_of(code) == "[3, 2]");
  }
  for (const std::string code :
       {"other.f(x)", "if other.flag(): print(x.view(-1))", "if other.flag(): y = x[[0]]"}) {
    INFO(code);
    CHECK(outcome_of(code + "\nx") == "[3, 2], incomplete");
  }
  CHECK(outcome_of("try: y = x.view(6)\nexcept RuntimeError: y = x[0]\ny") == "[2]");
}

TEST_CASE("what is unknown may raise, so its handler may run", "[plan]") {
  for (const std::string body : {
           "other.check()",
           "helper()",
           "assert flag",
           "if flag: raise ValueError",
           "if flag: other.n = 1",
           "flag.name",
           "flag['key']",
           "a, b = flag",
           "other.check(); raise KeyError",
           "\n try: other.check()\n except OSError: raise",
           "\n other.check()\n try: pass\n finally: pass",
       }) {
    INFO(body);
    CHECK(outcome_of("flag = other.flag()\ndef helper(): other.check()\ntry:" +
                     (body.starts_with("if") ? "\n " + body : body) +
                     "\nexcept ValueError: x.reshape(-1)\nexcept KeyError: raise\nx") ==
          "[3, 2], incomplete");
  }
  CHECK(outcome_of("try: other.check(); x = x.t()\nexcept OSError: pass\nx[0]") ==
        "unknown, incomplete");
  for (const std::string code : {
           "try: other.check()\nexcept OSError: x.reshape(-1); raise",
           "try: other.check()\nfinally: x[0]",
           "other.check()\ntry: logger.info('trying'); x[0]\nexcept OSError: x.reshape(-1)",
       }) {
    INFO(code);
    CHECK(outcome_of(code + "\nx") == "[3, 2]");
  }
  CHECK(outcome_from([] {
          return plan_code({2, 3}, "try: y = (x + 1).view(6)\nexcept RuntimeError: y = x[0]\ny");
        }) == "[6]");
}

TEST_CASE("what is unknown may raise, so a manager that swallows may cut its body short",
          "[plan]") {
  const std::string managers = R"(
import other, torch
from contextlib import ExitStack, contextmanager, nullcontext, suppress
class Quiet:
    def __enter__(self): pass
    def __exit__(self, kind, *rest): return kind is not None
class Loud(Quiet):
    def __exit__(self, *problem): return False
@contextmanager
def catching():
    try: yield
    except OSError: pass
@contextmanager
def around(manager):
    try:
        with manager: yield
    finally: pass
def stacked(manager):
    stack = ExitStack()
    stack.enter_context(manager)
    return stack
y = x
)";
  const auto outcome_under = [&](const std::string& manager, const std::string& body) {
    return outcome_of(managers + "with " + manager + ": " + body + "\ny");
  };
  for (const std::string manager :
       {"suppress(OSError)", "Quiet()", "catching()", "around(Quiet())", "other.manager()",
        "stacked(suppress(OSError))", "Loud(), Quiet()", "Quiet(), Loud()"}) {
    INFO(manager);
    CHECK(outcome_under(manager, "other.check(); y = x.t()") == "unknown, incomplete");
    CHECK(outcome_under(manager, "y = x.t()") == Containing{"[2, 3]"});
  }
  for (const std::string manager : {"nullcontext()", "Loud()", "torch.no_grad()",
                                    "around(torch.no_grad())", "stacked(nullcontext())"}) {
    INFO(manager);
    CHECK(outcome_under(manager, "other.check(); y = x.t()") == "[2, 3]");
  }
  for (const std::string manager : {"torch.profiler.profile()", "record_function('step')"}) {
    CHECK(outcome_under(manager, "other.check(); y = x.t()") == Containing{"[2, 3]"});
  }
  CHECK(outcome_under("stacked(suppress(KeyError))", "{}[0]; y = x.t()") == "[3, 2]");
  CHECK(outcome_under("suppress(RuntimeError)", "y = x.view(6)") == "[3, 2]");
  CHECK(outcome_of(managers +
                   "def f(y):\n try: other.check(); y = y.t()\n finally: return y\nf(x)") ==
        "unknown, incomplete");
}

TEST_CASE("a free operand is the input, on either side", "[plan]") {
  for (const std::string code : {"x + torch.ones(3)", "torch.ones(3) * feat", "torch.as_tensor(x)",
                                 "torch.maximum(torch.ones(3), other=x)"}) {
    INFO(code);
    CHECK(outcome_from([&] { return plan_code({2, 3}, code); }) == "[2, 3]");
  }
}

TEST_CASE("a fragment's names are shared and changed as in Python", "[plan]") {
  const auto [code, expected] = GENERATE(table<std::string, std::string>({
      {"y = x; y += 1; y.t_(); x", "[3, 2]"},
      {"y = x; y += torch.ones(3); y.t_(); x", "[3, 2]"},
      {"y = x * 2; x.t_(); y", "[2, 3]"},
      {"y = x * z; x.t_(); y", "unknown, incomplete"},
      {"y = x.contiguous(); y.t_(); x", "[3, 2]"},
      {"y = x.flatten(1, 1); y.t_(); x", "[3, 2]"},
      {"y = x.view(2, 3); y.t_(); x", "[2, 3]"},
      {"x[x > 0]", "unknown, incomplete"},
      {">>> x.t()\n>>> n = 1\n>>> _[0]", "[2]"},
      {"check(x); x.t()", "[3, 2], incomplete"},
      {"out, (h, c) = self.lstm(x); out.t()", "[3, 2]"},
      {"model(x).logits.t()", "[3, 2]"},
      {"a = self.f(x); b = self.g(a); a.t(); b.t()", "unknown, incomplete"},
      {"optimizer.zero_grad(); batch['image'].t()", "[3, 2]"},
      {"y = torch.load('y.pt'); y.t()", "[3, 2]"},
      {"reshape(x, (x.size(1), -1))", "[3, 2]"},
      {"y = x.t()\nif flag: x.t_()\nx[0]", "unknown, incomplete"},
      {"y = z.t()\nif flag: x.t_()\nx[0]", "unknown, incomplete"},
      {"def f(): x.t().reshape(-1)\nif flag: print(f())\nx[0]", "[3], incomplete"},
  }));
  INFO(code);
  CHECK(outcome_from([&, &text = code] { return plan_code({2, 3}, text); }) == expected);
}

TEST_CASE("rarer spellings of layout ops are planned", "[plan]") {
  const auto [code, expected] = GENERATE(table<std::string, std::string>({
      {"x.type(torch.DoubleTensor).t().view(torch.int32)", "[2, 6]"},
      {"x.type('torch.HalfTensor').t().view(torch.uint8)", "[2, 6]"},
      {"x.long().type(x.type()).t().view(torch.int16)", "[2, 6]"},
      {"torch.ops.aten.permute.default(x, [1, 0])", "[2, 3]"},
      {"x[None].permute(*np.argsort([2, 0, 1]))", "[3, 2, 1]"},
      {"x[np.s_[:, :1]].reshape([3, True])", "[3, 1]"},
      {"a = np.random.default_rng(0).random((2, 3)); a.dtype = np.int32; a", "[2, 6]"},
      {"a = np.zeros(6); a.resize(2, 3); a", "[2, 3]"},
      {"a = np.zeros(6); a.resize(2, 4); a", "unknown, incomplete"},
      {"torch.from_numpy(x.numpy()[::-1])", "negative stride"},
  }));
  INFO(code);
  CHECK(outcome_of(code) == Containing{expected});
}

TEST_CASE("evaluation stops at its limits", "[plan]") {
  CHECK(outcome_of("def f(): f()\nf()") == Containing{"limit on depth"});
  CHECK(outcome_of("s = 'ab'\nwhile True: s += s") == Containing{"limit on memory"});
  CHECK(outcome_of("a = []\na.append(a)\nx.view(a)") == Containing{"limit on depth"});
  CHECK(outcome_of("def f():\n  try: f()\n  except: f()\nf()") == Containing{"limit on depth"});
}

TEST_CASE("a package's imports are followed as far as its names are read", "[plan]") {
  TemporaryFolder folder;
  folder.write("pack/__init__.py", "from .broken import *\nraise SystemExit\n");
  folder.write("pack/broken.py", "never_read = (\n");
  folder.write("pack/sizes/__init__.py", "from .table import *\n");
  folder.write("pack/sizes/table.py", R"(
import os
__all__ = ["SIZES", "EARLY", "FAST", "LOST", "register"]
SIZES, n, hidden = {}, 2, 1
EARLY = n
n = 3
def register(f):
    SIZES[f.__name__] = f()
    return f
@register
def small(): return n
try:
    import accelerator
    FAST = 9
except ImportError:
    FAST = int(os.environ.get("FAST", "4"))
LOST = 1 // 0
)");
  const std::string model = folder.write("pack/models/net.py", R"(
from ..broken import never_read
from ..sizes import SIZES, EARLY, LOST, register
from pack import sizes
def large(): return 7
register(large)
if __name__ == "__main__":
    EARLY = 0
)");
  folder.write("pack/models/__init__.py", "");
  CHECK(outcome_in(model, "torch.zeros(EARLY, SIZES['small'])") == "[2, 3]");
  CHECK(outcome_in(model, "torch.zeros(SIZES['large'], sizes.FAST)") == "[7, 4]");
  CHECK(outcome_in(model, "torch.zeros(LOST)") == Containing{"table.py:17"});
  CHECK(outcome_in(model, "torch.zeros(sizes.hidden)") == Containing{"does not define hidden"});
  CHECK(outcome_in(model, "never_read()") == Containing{"syntax error"});
}

TEST_CASE("a file of definitions keeps its settings, and runs no script", "[plan]") {
  TemporaryFolder folder;
  const std::string file = folder.write("train.py", R"(
import torch
torch.set_grad_enabled(False)
class Net(torch.nn.Module):
    def forward(self, x): return x if torch.is_grad_enabled() else x.t()
train(Net(), 1 // 0)
)");
  CHECK(outcome_in(file, "Net()(torch.zeros(2, 3))") == "[3, 2]");
  CHECK(outcome_in(file, "Net()") == Containing{"never calls it"});
  CHECK(outcome_in(file, "Nett(4)") == Containing{"the nearest known: Net"});
}

TEST_CASE("what is assumed of the machine is said", "[plan]") {
  const Plan plan = plan_code({2}, R"(
import os
try: import accelerator
except ImportError: accelerator = None
torch.zeros(1 if accelerator or os.getenv("WIDE") else 2))");
  CHECK(layout_of(plan).shape() == Shape{2});
  REQUIRE(plan.assumed.size() == 2);
  CHECK(plan.assumed[0].message == Containing{"unset: WIDE"});
  CHECK(plan.assumed[1].message == Containing{"installed: accelerator"});
}

}  // namespace
}  // namespace tenspect::test
