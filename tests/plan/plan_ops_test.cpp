#include "layout/shape.hpp"
#include "support/files.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// "[shape] [strides] offset" of the result on a row-major [2, 3, 4], then "copy" if it is one.
std::string outcome_of_op(const std::string& code, Rules rules = Rules::Torch) {
  try {
    const Plan plan = plan_of(Layout::contiguous({2, 3, 4}), code, rules);
    const Layout& result = layout_of(plan);
    return list_text(result.shape()) + " " + list_text(result.strides()) + " " +
           std::to_string(result.offset()) + (plan.copies.empty() ? "" : " copy");
  } catch (const Error& error) {
    return error.what();
  }
}

TEST_CASE("chains agree with answers recorded from PyTorch, NumPy and einops", "[plan]") {
  const auto lines = lines_of(read_text(data_path("chains/recorded.jsonl")));
  CHECK(lines.size() == 800);
  for (const std::string& line : lines) {
    INFO(line);
    CHECK(disagreement_with_chain(line).empty());
  }
}

TEST_CASE("an op can be written as a method, a function or bare", "[plan]") {
  const std::string code = GENERATE(
      as<std::string>{}, "permute(2, 0, 1)", ".permute(2,0,1)", "x.permute((2, 0, 1))",
      "img.permute([-1, 0, 1])", "x.permute(dims=(2, 0, 1))", "x.permute(*[2, 0, 1])",
      "torch.permute(x, (2, 0, 1))", "torch.permute(input=y, dims=(2, 0, 1))",
      "permute(y, (2, 0, 1))", "np.moveaxis(x, -1, 0)", "numpy.transpose(a, (2, 0, 1))",
      "x.movedim(source=2, destination=0)", "torch.einsum('abc->cab', x)", "einsum('...c->c...')",
      "rearrange(\"a b c -> c a b\")", "einops.rearrange(y, '... c -> c ...')",
      "Rearrange('a b c -> c a b'),", "torch.swapaxes(x.mT, 0, 1)", "T.swapaxes(1, 2)");
  INFO(code);
  CHECK(outcome_of_op(code) == "[4, 2, 3] [1, 12, 4] 0");
}

TEST_CASE("the rules decide where PyTorch and NumPy differ", "[plan]") {
  CHECK(outcome_of_op("flip(2)") == "[2, 3, 4] [12, 4, 1] 0 copy");
  CHECK(outcome_of_op("flip(2)", Rules::NumPy) == "[2, 3, 4] [12, 4, -1] 3");
  CHECK(outcome_of_op("[::-1]") == Containing{"PyTorch refuses a negative step"});
  CHECK(outcome_of_op("[::-1]", Rules::NumPy) == "[2, 3, 4] [-12, 4, 1] 12");
  CHECK(outcome_of_op("flatten()") == "[24] [1] 0");
  CHECK(outcome_of_op("flatten()", Rules::NumPy) == "[24] [1] 0 copy");
  CHECK(outcome_of_op("transpose(0, 1)") == "[3, 2, 4] [4, 12, 1] 0");
  CHECK(outcome_of_op("transpose(0, 1)", Rules::NumPy) == Containing{"swapaxes swaps two"});
  CHECK(outcome_of_op("transpose(1, 0, 2)") == Containing{"add rules=numpy"});
  CHECK(outcome_of_op("split(2, 2)[1]") == "[2, 3, 2] [12, 4, 1] 2");
  CHECK(outcome_of_op("split(4, 2)[1]", Rules::NumPy) == "[2, 3, 1] [12, 4, 1] 1");
}

TEST_CASE("a function of a library follows that library under any rules", "[plan]") {
  CHECK(outcome_of_op("np.flip(x, 2)") == "[2, 3, 4] [12, 4, -1] 3");
  CHECK(outcome_of_op("torch.flatten(x, 1)", Rules::NumPy) == "[2, 12] [12, 1] 0");
  CHECK(outcome_of_op("np.lib.stride_tricks.as_strided(x[1], (2, 3), (x.strides[1], 8))",
                      Rules::NumPy) == "[2, 3] [4, 2] 12");
}

TEST_CASE("scalars get the axes that the libraries give them", "[plan]") {
  CHECK(outcome_of_op("[0, 0, 1].unfold(0, 1, 2)") == "[1] [1] 1");
  CHECK(outcome_of_op("np.ascontiguousarray(x[0, 0, 1])") == "[1] [1] 1");
  CHECK(outcome_of_op("[0, 0, 1].squeeze(-1)", Rules::NumPy) == "[] [] 1");
}

TEST_CASE("an op that is invalid for its shape says which numbers disagree", "[plan]") {
  CHECK(outcome_of_op("view(5, -1)") == Containing{"view(5, -1) on [2, 3, 4]"});
  CHECK(outcome_of_op("permute(0, 1, 1)") == Containing{"axis 1 is named twice"});
  CHECK(outcome_of_op("expand(2, 6, 4)") == Containing{"axis 1 would go from 3 to 6"});
  CHECK(outcome_of_op("np.broadcast_to(x, (-1, 3, 4))") == Containing{"cannot have the extent -1"});
  CHECK(outcome_of_op("as_strided((5, 5), (5, 1))") == Containing{"outside a storage of 24"});
  CHECK(outcome_of_op("chunk(2, -1)[2]") == Containing{"index 2 is out of range"});
  CHECK(outcome_of_op("rearrange('a b (c d) -> a b c d')") == Containing{"add c=N"});
  CHECK(outcome_of_op("rearrange('a b (c d) -> a b c d', c=3)") == Containing{"3 does not divide"});
  CHECK(outcome_of_op("contiguous(memory_format=torch.channels_last)") ==
        Containing{"needs rank 4, not 3"});
  CHECK(outcome_of_op("flatten(begin=1)") == Containing{"it takes start_dim, end_dim"});
}

TEST_CASE("rare spellings mean what they do in their libraries", "[plan]") {
  CHECK(outcome_of_op("np.split(x, [1, None], 2)[1]") == "[2, 3, 3] [12, 4, 1] 1");
  CHECK(outcome_of_op("np.split(x, [1, None], 2)[2]") == "[2, 3, 4] [12, 4, 1] 0");
  CHECK(outcome_of_op("x.tensor_split([1, None])") == Containing{"expected an int"});
  CHECK(outcome_of_op("repeat(x, 'a b c -> n a b c', n=-1)") == "[1, 2, 3, 4] [24, 12, 4, 1] 0");
  CHECK(outcome_of_op("repeat(x, 'a b c -> n (a b c)', n=-1)") == "[1, 24] [24, 1] 0");
  CHECK(outcome_of_op("repeat(x, 'a b c -> a b (c n)', n=-1)") == Containing{"-1"});
  CHECK(outcome_of_op("repeat(x, 'a b c -> n a b c', n=-1)", Rules::NumPy) == Containing{"-1"});
  for (const std::string view : {"x[0]", "x.mT.add_(1)", "x.chunk(2)[0]", "x.mT.ravel()"}) {
    CHECK(outcome_of_op(view + ".detach_()") == Containing{"cannot be detached in place"});
  }
  for (const std::string own : {"x", "x.mT.mT.detach()", "x.view(torch.int32)", "x.contiguous()"}) {
    CHECK(outcome_of_op(own + ".detach_()") == "[2, 3, 4] [12, 4, 1] 0");
  }
  CHECK(plan_code({4}, "np.reshape(x, newshape=(2, 2))").assumed.back().message ==
        Containing{"older than 2.4"});
}

TEST_CASE("a copy after a view as a narrower dtype is planned", "[plan]") {
  CHECK(outcome_of_op("view(torch.int16).mT.contiguous()") == "[2, 8, 3] [24, 3, 1] 0 copy");
  CHECK(outcome_of_op("y = x.view(torch.int16); x.mT.contiguous()") ==
        "[2, 4, 3] [12, 3, 1] 0 copy");
}

TEST_CASE("a chain is NoChange only if it ends with the layout that it began with", "[plan]") {
  CHECK(action_of(plan_code({2, 3}, "t().t().contiguous()")) == "NoChange");
  CHECK(action_of(plan_code({2, 3}, "t().t()[1:]")) == "UpdateStrides");
  CHECK(action_of(plan_code({2, 3}, "clone()")) == "Recompute");
  CHECK(action_of(plan_of(Layout::contiguous({2, 3}), "reshape(2, 3)", Rules::Burn)) ==
        "UpdateStrides");
}

}  // namespace
}  // namespace tenspect::test
