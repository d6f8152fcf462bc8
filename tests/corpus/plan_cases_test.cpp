#include "support/files.hpp"
#include "support/plans.hpp"
#include "support/test.hpp"

namespace tenspect::test {
namespace {

Plan plan_recorded_reshape(const RecordedReshape& recorded, Rules rules) {
  return plan_of(recorded.from, "." + call_text("reshape", recorded.to), rules);
}

TEST_CASE("every reshape of the corpus agrees with NumPy and PyTorch", "[.corpus][plan]") {
  const auto reshapes = recorded_reshapes(corpus_path("cases/reshapes.jsonl"));
  CHECK(reshapes.size() == 3000);
  for (const RecordedReshape& recorded : reshapes) {
    INFO(recorded.line);
    const Plan plan = plan_recorded_reshape(recorded, Rules::Torch);
    const Layout& result = layout_of(plan);
    CHECK(action_of(plan) == recorded.action);
    CHECK(strides_that_matter(result.shape(), result.strides()) ==
          strides_that_matter(result.shape(), recorded.result_strides));
  }
}

TEST_CASE("every Burn verdict of the corpus agrees, and missed views are named",
          "[.corpus][plan]") {
  int copies = 0;
  int missed_views = 0;
  for (const RecordedReshape& recorded : recorded_reshapes(corpus_path("cases/reshapes.jsonl"))) {
    if (!recorded.burn_action) {
      continue;
    }
    INFO(recorded.line);
    const Plan plan = plan_recorded_reshape(recorded, Rules::Burn);
    CHECK(action_of(plan) == *recorded.burn_action);
    if (const auto& explanation = plan.detail->steps.front().explanation) {
      ++copies;
      missed_views += explanation->missed_view_strides ? 1 : 0;
      CHECK(explanation->missed_view_strides.has_value() == (recorded.action != "Recompute"));
    }
  }
  CHECK(copies == 1040);
  CHECK(missed_views == 606);
}

TEST_CASE("every chain of the corpus agrees with PyTorch, values included", "[.corpus][plan]") {
  const auto lines = lines_of(read_text(corpus_path("cases/chains.jsonl")));
  CHECK(lines.size() == 1000);
  for (const std::string& line : lines) {
    INFO(line);
    CHECK(disagreement_with_chain(line).empty());
  }
}

}  // namespace
}  // namespace tenspect::test
