#include "support/plans.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace tenspect::test {
namespace {

/// `copies` is recorded for the whole chain, or for each step.
bool copies_agree(const Plan& plan, const nlohmann::json& copies) {
  if (copies.is_boolean()) {
    return plan.copies.empty() != copies.get<bool>();
  }
  std::vector<bool> planned;
  planned.reserve(plan.detail->steps.size());
  for (const PlanStep& step : plan.detail->steps) {
    planned.push_back(step.explanation != nullptr);
  }
  return planned == copies.get<std::vector<bool>>();
}

std::string disagreement_with_result(const Plan& plan, const nlohmann::json& recorded) {
  const Layout& result = layout_of(plan);
  if (result.shape() != recorded.at("result_shape").get<Shape>()) {
    return "result_shape";
  }
  if (result.element_count() == 0) {
    return {};
  }
  if (!copies_agree(plan, recorded.at("copies"))) {
    return "copies";
  }
  if (strides_that_matter(result.shape(), result.strides()) !=
      strides_that_matter(result.shape(), recorded.at("result_strides").get<Strides>())) {
    return "result_strides";
  }
  if (result.offset() != recorded.at("result_offset").get<std::int64_t>()) {
    return "result_offset";
  }
  const auto expected = recorded.at("first_values").get<std::vector<double>>();
  std::vector<double> values = doubles_of(carry_out(plan));
  values.resize(std::min(values.size(), expected.size()));
  return values == expected && !values.empty() ? "" : "first_values";
}

}  // namespace

Plan plan_of(const Layout& input, const std::string& code, Rules rules, const std::string& names) {
  return make_plan({code, Tensor(DType::Float32, input), {}, parse_definitions(names), rules});
}

const Layout& layout_of(const Plan& plan) {
  return plan.detail->graph[plan.detail->outcome].layout();
}

std::string action_of(const Plan& plan) { return std::string(name_of(plan.detail->action)); }

Plan plan_code(const Shape& shape, const std::string& code, const std::string& names) {
  return plan_of(Layout::contiguous(shape), code, Rules::Torch, names);
}

Strides strides_that_matter(const Shape& shape, Strides strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides.at(axis) = shape[axis] > 1 ? strides.at(axis) : 0;
  }
  return strides;
}

std::vector<RecordedReshape> recorded_reshapes(const std::string& path) {
  std::vector<RecordedReshape> reshapes;
  for (const std::string& line : lines_of(read_text(path))) {
    const auto recorded = nlohmann::json::parse(line);
    reshapes.push_back(
        {line,
         Layout::strided(recorded.at("shape").get<Shape>(), recorded.at("strides").get<Strides>()),
         recorded.at("to").get<Shape>(), recorded.at("action").get<std::string>(),
         recorded.at("result_strides").get<Strides>()});
    if (recorded.contains("burn")) {
      reshapes.back().burn_action = recorded.at("burn").get<std::string>();
    }
  }
  return reshapes;
}

std::string disagreement_with_chain(const std::string& line) {
  const auto recorded = nlohmann::json::parse(line);
  const std::string error = recorded.value("error", "");
  const PlanRequest request{.ops = recorded.at("ops").get<std::string>(),
                            .input = arange(DType::Int32, recorded.at("shape").get<Shape>()),
                            .rules = parse_rules(recorded.value("rules", "torch"))};
  std::optional<Plan> plan;
  try {
    plan = make_plan(request);
  } catch (const Error& thrown) {
    return error == "invalid" ? "" : thrown.what();
  }
  if (error != (plan->is_refused() ? "refused" : "")) {
    return "error";
  }
  return plan->is_refused() ? "" : disagreement_with_result(*plan, recorded);
}

}  // namespace tenspect::test
