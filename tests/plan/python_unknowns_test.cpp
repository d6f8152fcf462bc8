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
           "assert other.flag()\nx * x.sum().item()",
       }) {
    INFO(code);
    CHECK(outcome_of(code) == "[3, 2]");
  }
  CHECK(outcome_of("other.f(x)\nx") == "[3, 2], incomplete");
  CHECK(outcome_of("try: y = x.view(6)\nexcept RuntimeError: y = x[0]\ny") == "[2]");
}

TEST_CASE("a free operand is the input, on either side", "[plan]") {
  for (const std::string code : {"x + torch.ones(3)", "torch.ones(3) * feat", "torch.as_tensor(x)",
                                 "torch.maximum(torch.ones(3), other=x)"}) {
    INFO(code);
    CHECK(outcome_from([&] { return plan_code({2, 3}, code); }) == "[2, 3]");
  }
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
