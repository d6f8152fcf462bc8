#include "plan/trace.hpp"

#include <cstddef>
#include <string>
#include <vector>

#include "report/plan/trace_report.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

SeenTensor seen_floats(const Shape& shape, const Strides& strides) {
  return {shape, strides, "torch.float32", 4};
}

/// `y = x.t() + 1` on line 1, and then `last` on `y`.
std::vector<SeenCall> calls_ending_in(SeenCall last, const Strides& sum_strides = {1, 3}) {
  last.file = "net.py";
  last.line = 2;
  last.inputs = {2};
  return {{"input", "", "", "", 0, {}, {seen_floats({2, 3}, {3, 1})}},
          {"t",
           "t0.t()",
           "x.t()",
           "net.py",
           1,
           {0},
           {seen_floats({3, 2}, {1, 3})},
           CallOutcome::Viewed},
          {"add", "t0.add(1)", "x.t() + 1", "net.py", 1, {1}, {seen_floats({3, 2}, sum_strides)}},
          last};
}

SeenCall seen_flatten() {
  return {"flatten", "t0.flatten()",          "y.flatten()",      "", 0,
          {},        {seen_floats({6}, {1})}, CallOutcome::Copied};
}

Trace trace_of(const std::vector<SeenCall>& calls, std::size_t times = 1) {
  Trace trace;
  trace.add(calls, std::vector<std::size_t>(times, calls.size() - 1));
  return trace;
}

TEST_CASE("a trace explains a copy as a plan does", "[plan]") {
  const Trace trace = trace_of(calls_ending_in(seen_flatten()));
  const Plan plan = plan_code({2, 3}, "y = x.t() + 1\ny.flatten()");
  REQUIRE(trace.copies().size() == 1);
  const Plan::Copy& copy = *trace.copies().front();
  CHECK(copy.op == "flatten()");
  CHECK(copy.size_bytes == 24);
  CHECK(copy.reason == plan.copies.front().reason);
  CHECK(copy.cure == plan.copies.front().cure);
}

TEST_CASE("a trace believes what it saw over the table of ops", "[plan]") {
  const Trace other_strides = trace_of(calls_ending_in(seen_flatten(), {1, 4}));
  CHECK(other_strides.copies().at(0)->reason == Containing{"from the strides of x.t() + 1"});
  const Trace needless = trace_of(calls_ending_in(seen_flatten(), {2, 1}));
  CHECK(needless.copies().at(0)->reason == "PyTorch made a copy that our rules do not.");
  CHECK(needless.copies().at(0)->size_bytes == 24);
}

TEST_CASE("a view that raises is refused only if its strides are at fault", "[plan]") {
  const auto raising = [](const std::string& code) {
    return trace_of(calls_ending_in({"view", code, "", "", 0, {}, {}, CallOutcome::Raised}));
  };
  const Trace refused = raising("t0.view(6)");
  CHECK(refused.copies().at(0)->is_refused);
  CHECK(refused.copies().at(0)->op == "view(...)");
  CHECK(raising("t0.view(7)").copies().empty());
}

TEST_CASE("a long trace lists its first copies and counts them all", "[plan]") {
  const Trace trace = trace_of(calls_ending_in(seen_flatten()), 12'000);
  CHECK(trace.copies().size() == 10'000);
  std::string text;
  write_trace_text({trace, {}, "/"}, {Style{}, [&](std::string_view piece) { text += piece; }});
  CHECK(text == Containing{"net.py:2: flatten() copies 281.2 KiB in 12,000 calls."});
}

}  // namespace
}  // namespace tenspect::test
