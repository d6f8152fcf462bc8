#include "base/text.hpp"
#include "layout/shape.hpp"
#include "support/plans.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// The result's shape, the ops that copy and the first unknown; or the error.
std::string reading_of(const Shape& shape, const std::string& code, const std::string& names = {}) {
  try {
    const Plan plan = plan_code(shape, code, names);
    std::string text = list_text(layout_of(plan).shape());
    for (const Plan::Copy& copy : plan.copies) {
      text += " " + copy.op;
    }
    return plan.is_complete() ? text : text + ", then " + plan.unknowns.front().message;
  } catch (const Error& error) {
    return error.what();
  }
}

std::string repeated_code(const std::string& part, std::size_t times) {
  return joined(std::vector<std::string>(times, part), "");
}

TEST_CASE("a head split and merge pastes in", "[plan]") {
  const Plan plan = plan_code({8, 128, 768}, R"(
      B, T, C = x.size()  # batch, time, channels
      k = k.view(B, T, self.heads, C // self.heads).transpose(1, 2)
      q = q.view(B, T, self.heads, C // self.heads).transpose(1, 2)
      y = (q @ k.mT).softmax(-1) @ k
      y = y.transpose(1, 2).contiguous().view(B, T, C)
      return self.dropout(self.out(y)))",
                              "heads=12");
  CHECK(layout_of(plan) == Layout::contiguous({8, 128, 768}));
  REQUIRE(plan.copies.size() == 1);
  CHECK(plan.copies[0].line == 6);
  CHECK_FALSE(plan.is_complete());
  CHECK(reading_of({8, 12, 128, 64}, "y = (weights @ v).transpose(1, 2).reshape(8, 128, -1)") ==
        "[8, 128, 768] reshape(8, 128, -1)");
}

TEST_CASE("unpacked parts keep their own names", "[plan]") {
  const Plan plan = plan_code({2, 5, 3 * 8}, R"(
      B, T, C = x.shape
      q, k, v = self.to_qkv(x).split(C, dim=2)
      q = q.view(B, T, 2, -1)
      k = k.view(B, T, 4, -1)
      k = k.transpose(1, 2).contiguous()
      q = q.transpose(1, 2))",
                              "C=8");
  CHECK(layout_of(plan) == Layout({2, 2, 5, 4}, {120, 4, 24, 1}, 0));
  REQUIRE(plan.copies.size() == 1);
  CHECK(plan.copies[0].op == "contiguous()");
  CHECK_FALSE(plan.assumed.empty());
}

TEST_CASE("projections of one input each start from it", "[plan]") {
  CHECK(reading_of({2, 10, 32}, R"(
      leading = states.shape[:-1]
      split = (*leading, -1, self.config.head_width)
      queries = self.wq(states).view(split).transpose(1, 2)
      keys = self.wk(states).view(*split).transpose(1, 2))",
                   "head_width=8") == "[2, 4, 10, 8]");
}

TEST_CASE("a patchify pastes in, and so does its inverse", "[plan]") {
  const std::string patchify = R"(
      p = self.embed.patch[0]
      assert pictures.shape[2] % p == 0 and pictures.shape[2] == pictures.shape[3]
      rows = columns = pictures.shape[2] // p
      x = pictures.reshape(shape=(pictures.shape[0], 3, rows, p, columns, p))
      x = torch.einsum("bcipjq->bijpqc", x)
      return x.reshape(pictures.shape[0], rows * columns, p**2 * 3))";
  const std::string planned = "[2, 196, 768] reshape(pictures.shape[0], rows * columns, p**2 * 3)";
  CHECK(reading_of({2, 3, 224, 224}, patchify, "p=16") == planned);
  CHECK(reading_of({2, 3, 224, 224}, patchify, "patch=(16, 16)") == planned);
  CHECK(reading_of({2, 3, 224, 224}, patchify) == Containing{"let=patch=(N, N)"});
  CHECK(reading_of({2, 196, 768}, "n = int(x.shape[1] ** .5); x.view(len(x), n, n, -1)") ==
        "[2, 14, 14, 768]");
}

TEST_CASE("a whole function pastes in, with its branches", "[plan]") {
  const std::string code = R"(@staticmethod
    def share_heads(kv: torch.Tensor, times: int) -> torch.Tensor:
        """Each head's keys, `times` over; see x.repeat(...)."""
        if kv.dim() != 4 or not isinstance(times, int):
            raise ValueError(f"bad rank: {kv.dim()}")
        n, heads, *rest = kv.shape
        if times == 1:
            return kv.detach()
        return (
            kv[:, :, None]
            .expand(n, heads, times, *rest)  # no copy yet
            .flatten(1, 2)
        ))";
  CHECK(reading_of({2, 4, 5, 8}, code, "times=3") == "[2, 12, 5, 8] flatten(1, 2)");
  CHECK(reading_of({2, 4, 5, 8}, code, "times=1") == "[2, 4, 5, 8]");
}

TEST_CASE("an if takes the branch that Python would", "[plan]") {
  const std::string code = R"(if mask is not None and n in (1, 2):
            if n > 1: x = x[0]
            x = x[0]
        elif not flat:
            x = x.T
        else:
            x = x.ravel()
        x = x[None])";
  CHECK(reading_of({2, 3, 4}, code, "mask=1, n=1") == "[1, 3, 4]");
  CHECK(reading_of({2, 3, 4}, code, "mask=1, n=2") == "[1, 4]");
  CHECK(reading_of({2, 3, 4}, code, "mask=1, n=3, flat=False") == "[1, 4, 3, 2]");
  CHECK(reading_of({2, 3, 4}, code, "mask=None, flat=True") == "[1, 24]");
  CHECK(reading_of({2, 3, 4}, code, "mask=None") == Containing{"flat"});
}

TEST_CASE("arithmetic is Python's", "[plan]") {
  const auto value = [](const std::string& expression) {
    return reading_of({1}, "expand(" + expression + ")", "B=8, D=B * 3, args.dim=5, self.size=6");
  };
  CHECK(value("2 + 3 * 4 ** 2 // 5 % 7") == "[4]");
  CHECK(value("2 ** 3 ** 2, -2 ** 2 + 5") == "[512, 1]");
  CHECK(value("-7 // 2 + 4, -7 % 3") == "[0, 2]");
  CHECK(value("int(D / B), math.ceil(D / 5), math.prod((2, 3)), 1_000") == "[3, 5, 6, 1000]");
  CHECK(value("(2,) * 2 + x.shape") == "[2, 2, 1]");
  CHECK(value("args.dim, self.size, config.D") == "[5, 6, 24]");
  CHECK(value("config.dim") == Containing{"unknown name 'dim'"});
  CHECK(value("D / B") == Containing{"divide with //"});
  CHECK(value("B % 0") == Containing{"division by zero"});
  CHECK(reading_of({12, 2}, "c = x.size(0); c //= 2 ** 2; x.view(c, -1)") == "[3, 8]");
}

TEST_CASE("a name means what it means in Python", "[plan]") {
  CHECK(reading_of({2, 6}, "x.t().expand(x.shape[0], -1, -1)") == "[2, 6, 2]");
  CHECK(reading_of({2, 6}, "x = x.t(); x.expand(x.shape[0], -1, -1)") == "[6, 6, 2]");
  CHECK(reading_of({2, 6}, "y = x.view(-1); y.view_as(x)") == "[2, 6]");
  CHECK(reading_of({2, 3}, "y = x.t(); z = x.view(6)") == "[6]");
  CHECK(reading_of({2, 3}, "y = x.t(); z = x.t().reshape(-1)") == "[6] reshape(-1)");
}

TEST_CASE("code from a web page or another system reads the same", "[plan]") {
  CHECK(reading_of({2, 6}, "\xef\xbb\xbf>>> x = x.t()\r\n>>> x[\u22121]\r\n") == "[2]");
  CHECK(reading_of({2, 6}, "rearrange(x,\u00a0\u201ca b -> b a\u201d)") == "[6, 2]");
  CHECK(reading_of({2, 6}, "x.t() \\\n  .unsqueeze(0)\n  .unsqueeze(0);;") == "[1, 1, 6, 2]");
}

TEST_CASE("an error points at its column", "[plan]") {
  CHECK(reading_of({4}, "x.view(2, heads)") == Containing{"column 11: unknown name 'heads'"});
  CHECK(reading_of({4}, "view(nhead)", "n_head=4") == Containing{"n_head"});
  CHECK(reading_of({4}, "x.t()\n  x.view(3)") == Containing{"line 2, column 5: "});
  CHECK(reading_of({4}, "view(n)", "m=2, n=1 // 0") == Containing{"in 'n=1 // 0', column 5: "});
  CHECK(reading_of({4, 6}, "q, k, v = self.qkv(x).split(6, -1)") ==
        Containing{"the input, [4, 6], stands for the output of self.qkv(x)"});
}

TEST_CASE("code past a limit is refused by the limit's name", "[plan]") {
  CHECK(reading_of({4}, repeated_code("x = x.t();", 3000)) == "[4]");
  CHECK(reading_of({4}, "for _ in range(10_001): x.clone()") == Containing{"copies in a plan"});
  CHECK(reading_of({4}, repeated_code("[None]", 64)) == Containing{"limit on rank"});
  CHECK(reading_of({4}, "view((1,) * 10**12)") == Containing{"limit"});
  CHECK(reading_of({4}, "expand(2**62, 4)") == Containing{"too large"});
  CHECK(reading_of({4}, "# nothing") == Containing{"runs no op"});
}

TEST_CASE("a refused view counts even if it does not lead to the result", "[plan]") {
  CHECK(plan_code({2, 3, 8}, "q, k = x.chunk(2, -1); q = q.view(-1); k = k.mT").is_refused());
}

TEST_CASE("a question at the end of a line leaves its chain", "[plan]") {
  for (const std::string question : {".shape", ".size()", ".stride(0)", ".is_contiguous()"}) {
    CHECK(reading_of({2, 3}, "x.T.reshape(-1)" + question) == "[6] reshape(-1)");
  }
}

TEST_CASE("a conditional expression takes the branch that Python would", "[plan]") {
  const std::string code = "x.view(3, 2) if wide else x.view(6 if n > 1 else unknown)";
  CHECK(reading_of({6}, code, "wide=True") == "[3, 2]");
  CHECK(reading_of({6}, code, "wide=False,n=2") == "[6]");
  CHECK(reading_of({6}, "view(" + repeated_code("1 if 0 else ", 200) + "6)") ==
        Containing{"limit on nesting"});
}

TEST_CASE("an array with a negative stride has flags, and can be padded", "[plan]") {
  const auto padded = [](const std::string& array) {
    const Plan plan = plan_of(Layout::contiguous({2, 3}), "np.pad(" + array + ", 1)", Rules::NumPy);
    return layout_of(plan).strides();
  };
  CHECK(padded("x[::-1]") == Strides{5, 1});
  CHECK(padded("x.T") == Strides{1, 5});
  CHECK(padded("x.T[::-1]") == Strides{4, 1});
}

TEST_CASE("the library applies layout ops to a tensor, and words its plan", "[plan]") {
  const Tensor matrix = arange(DType::Int32, {2, 3});
  CHECK(doubles_of(apply_ops(matrix, "x.t().reshape(-1)[1:]")) ==
        std::vector<double>{3, 1, 4, 2, 5});
  CHECK(doubles_of(apply_ops(matrix, "x[:, ::-1]", Rules::NumPy)) ==
        std::vector<double>{2, 1, 0, 5, 4, 3});
  CHECK(error_of([&] { static_cast<void>(apply_ops(matrix, "x.t().view(-1)")); }) ==
        Containing{"view(-1) is refused"});
  CHECK(to_text(make_plan({"x.t().reshape(-1)", matrix})) == Containing{"t() swapped them."});
}

}  // namespace
}  // namespace tenspect::test
