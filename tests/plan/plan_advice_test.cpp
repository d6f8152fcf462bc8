#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "support/plans.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

/// Of the last step that copies.
Explanation explanation_in(const Plan& plan) {
  const auto step = std::find_if(plan.detail->steps.rbegin(), plan.detail->steps.rend(),
                                 [](const PlanStep& each) { return each.explanation != nullptr; });
  REQUIRE(step != plan.detail->steps.rend());
  return *step->explanation;
}

std::string reason_in(const Plan& plan) { return joined(explanation_in(plan).sentences, " "); }

std::string warnings_on(const Shape& shape, const std::string& code) {
  std::string text;
  const Plan plan = plan_code(shape, code);
  for (const Warning& warning : plan.detail->warnings) {
    text += std::string(name_of(warning.kind)) + ": " + warning.message;
  }
  return text;
}

/// One op that is valid for `shape`.
std::string op_to_advise_on(Random& random, const Shape& shape) {
  const auto rank = std::ssize(shape);
  const std::int64_t axis = random.between(0, rank - 1);
  const std::vector<std::size_t> order = random.permutation(shape.size());
  switch (random.between(0, 7)) {
    case 0:
      return shape[axis] % 2 == 0 ? "unflatten(" + std::to_string(axis) + ", (2, -1))" : "T";
    case 1:
      return call_text("narrow", {axis, 0, std::max<std::int64_t>(shape[axis] - 1, 1)});
    case 2:
      return "contiguous()";
    case 3:
    case 4:
      return call_text("permute", Shape(order.begin(), order.end()));
    default:
      return call_text("flatten", {axis, std::min(axis + 1, rank - 1)});
  }
}

bool some_dense_input_is_free(const Shape& shape, const std::string& code) {
  AxisOrder order = row_major_order(shape.size());
  do {
    if (plan_of(dense_layout(shape, order), code).copies.empty()) {
      return true;
    }
  } while (std::next_permutation(order.begin(), order.end()));
  return false;
}

TEST_CASE("a copy is explained by its axes, its equation and the step that caused it", "[plan]") {
  const Plan plan = plan_code({8, 12, 128, 64}, "detach().transpose(1, 2)[:].reshape(8, 128, -1)");
  const Explanation explanation = explanation_in(plan);
  CHECK(reason_in(plan) ==
        "Axes 2 and 3 cannot merge: stride[2] is 8192, and a view needs shape[3] * stride[3] = 64. "
        "transpose(1, 2) put them side by side.");
  CHECK(plan.detail->index_of(*explanation.cause) == 1U);
  CHECK(explanation.nearest_view == Shape{8, 128, 12, 64});
  CHECK(plan.detail->copy_free_input_strides == Strides{98304, 64, 768, 1});
  CHECK(plan.detail->bytes_copied == 8 * 12 * 128 * 64 * 4);
}

TEST_CASE("a unit axis is never blamed", "[plan]") {
  const Plan plan = plan_of(Layout({2, 1, 8, 32}, {32, 512, 64, 1}, 0), "reshape(2, 256)");
  CHECK(explanation_in(plan).blocking_axes == std::vector<Seam>{{2, 3, 32}});
  CHECK(reason_in(plan) == Containing{"comes from the input's strides"});
}

TEST_CASE("each kind of cause has its own words", "[plan]") {
  CHECK(reason_in(plan_code({4, 6}, "[:, :4].view(-1)")) == Containing{"[:, :4] left gaps"});
  CHECK(reason_in(plan_code({4, 1}, "expand(4, 3).ravel()")) == Containing{"a stride of 0"});
  CHECK(reason_in(plan_code({4, 6}, "np.flip(x, 0).reshape(-1)")) == Containing{"reversed one"});
  CHECK(reason_in(plan_code({4, 6}, "[:, ::2].contiguous()")) == Containing{"is not dense"});
  CHECK(reason_in(plan_code({4, 6}, "t().contiguous().view(-1)")) ==
        Containing{"view(-1) needs this copy. Axes 0 and 1 cannot merge"});
  CHECK(reason_in(plan_code({4, 6}, "t().clone().view(-1)")) == Containing{"t() swapped them"});
  CHECK(reason_in(plan_code({4, 6}, "t().t().t().ravel()")) == Containing{"t() (step 3 of 4)"});
  CHECK(reason_in(plan_code({2, 3, 4}, "rearrange('b h d -> h (b d)')")) ==
        Containing{"Axes 1 (b) and 2 (d) cannot merge"});
  CHECK(reason_in(plan_of(Layout::contiguous({4, 6}), "flatten()", Rules::NumPy)) ==
        Containing{"A plain reshape to [24] would be a view"});
}

TEST_CASE("a cause is followed through ops that compute", "[plan]") {
  const auto cause_in = [](const Shape& shape, const std::string& code) {
    const Plan plan = plan_code(shape, code);
    const std::optional<NodeId> cause = explanation_in(plan).cause;
    return cause ? plan.detail->graph[*cause].step.text : "the input";
  };
  const std::string hits = "best = best.t(); hits = best == 1; hits[:3].view(-1)";
  CHECK(plan_code({8, 5}, hits).is_refused());
  CHECK(cause_in({8, 5}, hits) == "t()");
  CHECK(reason_in(plan_code({8, 5}, hits)) == Containing{"and that order comes from t()."});
  CHECK(cause_in({4, 6}, "y = x.T[1:]\nfor _ in range(50): y = y.relu() + 1\ny.view(-1)") == "T");
  CHECK(cause_in({4, 4}, "(x.mT + x).view(-1)") == "mT");
  CHECK(plan_code({4, 4}, "(x + x.mT).view(-1)").copies.empty());
  CHECK(cause_in({4, 6}, "y = x[:, :4]; y += 1; y.view(-1)") == "[:, :4]");
  CHECK(cause_in({2, 3, 4, 4},
                 "y = x.contiguous(memory_format=torch.channels_last)\n"
                 "nn.Conv2d(3, 8, 1)(y).view(2, -1)") ==
        "contiguous(memory_format=torch.channels_last)");
  CHECK(reason_in(plan_code({2, 3, 4, 4},
                            "net = nn.Sequential(nn.Conv2d(3, 8, 1), nn.ReLU())\n"
                            "net.to(memory_format=torch.channels_last); net(x).view(2, -1)")) ==
        Containing{"that order comes from conv2d in net(x). That op is channels-last"});
  CHECK(reason_in(plan_code({4, 4}, "(x.t() @ x).t().view(-1)")) ==
        Containing{"@ x is row-major, and t() swapped them."});
  CHECK(reason_in(plan_of(Layout({4, 6}, {1, 4}, 0), "(x * 2).view(-1)")) ==
        Containing{"and that order comes from the input's strides."});
}

TEST_CASE("a cure is offered only where the code that it gives copies nothing", "[plan]") {
  const auto cure_in = [](const Shape& shape, const std::string& code) {
    const Plan plan = plan_code(shape, code);
    return plan.copies.empty() ? "none needed" : plan.copies.back().cure;
  };
  CHECK(cure_in({4, 4}, "(x.mT + x).view(-1)") == Containing{"reshape(-1) works instead"});
  CHECK(cure_in({4, 4}, "(x.mT + x).view(-1)") == Containing{"swap the operands of x.mT + x"});
  CHECK(cure_in({4, 4}, "(x + x.mT).view(-1)") == "none needed");
  for (const std::string sum : {"x.mT + x[0]", "x.mT + x.mT", "x.mT - x"}) {
    CHECK(cure_in({4, 4}, "(" + sum + ").view(-1)") == Containing{"strides [4, 1] (row-major)."});
  }
  CHECK(cure_in({4, 6}, "t().clone().view(-1)") == Containing{"clone() is given memory_format="});
  CHECK(cure_in({2, 3, 4, 5}, "(x * 2).permute(0, 2, 3, 1).flatten()") ==
        Containing{"if x * 2 has strides [60, 1, 15, 3] (channels-last)."});

  const std::string eager = "((q @ q.mT / 8).softmax(-1) @ q).transpose(1, 2).flatten(2)";
  CHECK(cure_in({2, 5, 3, 8}, "q = x.transpose(1, 2); " + eager) ==
        Containing{"if F.scaled_dot_product_attention"});
  CHECK(cure_in({2, 5, 3, 8},
                "q = x.transpose(1, 2)\n"
                "F.scaled_dot_product_attention(q, q, q).transpose(1, 2).flatten(2)") ==
        "none needed");
  CHECK(cure_in({2, 3, 5, 8}, eager) == Containing{"@ q has strides"});
}

TEST_CASE("swapped operands are advised exactly when they avoid the copy", "[plan]") {
  Random random(5);
  const auto operand = [&] {
    Shape shape{2, 3, 2, 4};
    for (std::int64_t& extent : shape) {
      extent = random.between(0, 4) == 0 ? 1 : extent;
    }
    shape.erase(shape.begin(), shape.begin() + random.between(0, 1));
    return fmt::format("torch.empty_strided({}, {})", list_text(shape),
                       list_text(dense_layout(shape, random.permutation(shape.size())).strides()));
  };
  int advised = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const std::string names = "a = " + operand() + "; b = " + operand();
    INFO(names);
    const Plan plan = plan_code({}, names + "; (a * b).flatten(-2)");
    if (!plan.copies.empty()) {
      const bool is_advised = plan.copies[0].cure.find("swap") != std::string::npos;
      REQUIRE(is_advised == plan_code({}, names + "; (b * a).flatten(-2)").copies.empty());
      advised += is_advised ? 1 : 0;
    }
  }
  CHECK(advised > 10);
}

TEST_CASE("input strides are suggested only if no other op would copy with them", "[plan]") {
  const auto suggested = [](const std::string& code) {
    return plan_code({2, 3}, code).detail->copy_free_input_strides;
  };
  CHECK(suggested("a = x[0]; b = x.t().reshape(-1)") == Strides{1, 2});
  CHECK_FALSE(suggested("a = x.view(6); b = x.t().reshape(-1)"));
  CHECK_FALSE(suggested("a = (x + 1).view(6); b = x.t().reshape(-1)"));
}

TEST_CASE("a view that Burn misses is named, and one that does not exist is not", "[plan]") {
  const Layout rows({2, 3, 4}, {24, 4, 1}, 0);
  const Plan missed = plan_of(rows, "reshape(2, 12)", Rules::Burn);
  CHECK(explanation_in(missed).missed_view_strides == Strides{24, 1});
  CHECK(reason_in(missed) == Containing{"A view exists"});
  CHECK_FALSE(explanation_in(plan_of(rows, "reshape(6, 4)", Rules::Burn)).missed_view_strides);
}

TEST_CASE("input strides are suggested exactly when some dense input is free", "[plan]") {
  Random random(3);
  int suggested = 0;
  int hopeless = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Shape shape(random.between(2, 4));
    std::generate(shape.begin(), shape.end(), [&] { return random.between(1, 4); });
    std::string code = "detach()";
    for (int step = 0; step < 4; ++step) {
      code += "." + op_to_advise_on(random, layout_of(plan_code(shape, code)).shape());
    }
    INFO(list_text(shape) << " " << code);
    const Plan plan = plan_code(shape, code);
    if (const auto& strides = plan.detail->copy_free_input_strides) {
      ++suggested;
      const Layout input(shape, *strides, 0);
      REQUIRE(input.storage_end() == input.element_count());
      REQUIRE(plan_of(input, code).copies.empty());
    } else if (!plan.copies.empty()) {
      ++hopeless;
      REQUIRE_FALSE(some_dense_input_is_free(shape, code));
    }
  }
  CHECK(suggested > 20);
  CHECK(hopeless > 10);
}

TEST_CASE("input strides are derived at ranks too high to try every order", "[plan]") {
  const Shape shape{2, 3, 4, 5, 2, 3, 4, 5, 2, 3};
  const std::string code = "permute(7, 2, 9, 0, 4, 1, 8, 3, 6, 5).flatten(0, 4).flatten(2)";
  const auto strides = plan_code(shape, code).detail->copy_free_input_strides;
  REQUIRE(strides);
  CHECK(plan_of(Layout(shape, *strides, 0), code).copies.empty());
  CHECK_FALSE(plan_code({4, 6}, "t().flip(0)").detail->copy_free_input_strides);
}

TEST_CASE("a reshape to a permutation of the shape is warned of, with the permute", "[plan]") {
  CHECK(warnings_on({224, 224, 3}, "reshape(3, 224, 224)") == Containing{"use permute(2, 0, 1)."});
  CHECK(warnings_on({3, 224, 224}, "view(224, -1, 3)") == Containing{"use permute(1, 2, 0)."});
  CHECK(warnings_on({4, 5, 3}, "reshape(1, 3, 4, 5)") ==
        Containing{"use permute(2, 0, 1).reshape(1, 3, 4, 5)."});
  CHECK(warnings_on({1, 4, 5}, "reshape(5, 4)") == Containing{"permute(0, 2, 1).reshape(5, 4)."});
  CHECK(warnings_on({1, 4, 5}, "reshape(4, 1, 5)").empty());
  CHECK(warnings_on({4, 6}, "reshape(3, 8).t()").empty());
}

TEST_CASE("an overlapping view is warned of once", "[plan]") {
  CHECK(warnings_on({6}, "unfold(0, 3, 2)") == Containing{"overlap: unfold(0, 3, 2)"});
  CHECK(warnings_on({6}, "unfold(0, 3, 3)").empty());
  CHECK(warnings_on({6}, "x.unfold(0, 3, 2).sum(1)").empty());
  CHECK(warnings_on({6}, "x.normal_().unfold(0, 3, 2).sum(1)").empty());
  CHECK(warnings_on({6}, "x.unfold(0, 3, 2).add_(1)") == Containing{"overlap"});
  CHECK(plan_code({6}, "expand(2, 6).t()[1:]").detail->warnings.size() == 1);
}

TEST_CASE("a contiguous() is warned of only if nothing later needs it", "[plan]") {
  CHECK(warnings_on({4, 6}, "t().contiguous().view(2, 3, 4)") ==
        "needless_contiguous: contiguous() is not needed: without that copy, view(2, 3, 4) is "
        "still a view, with strides [3, 1, 6].");
  CHECK(warnings_on({4, 6}, "t().contiguous().view(-1)").empty());
  CHECK(warnings_on({4, 6}, "t().contiguous().view(2, 3, 4).view(-1)").empty());
  CHECK(warnings_on({4, 6}, "t().contiguous()").empty());
  CHECK(warnings_on({4, 6}, "y = x.t().contiguous(); y.view(2, 3, 4), y.view(-1)").empty());
  CHECK(warnings_on({4, 6}, "(x.t().contiguous().view(2, 3, 4) + 1).view(-1)").empty());
}

}  // namespace
}  // namespace tenspect::test
