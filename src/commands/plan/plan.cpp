#include "commands/plan/plan.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "plan/advice/suggestions.hpp"
#include "plan/compile.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

CompiledChain compile_request(const Tensor& input, const PlanRequest& request) {
  ChainStart start{Placement::of(input.layout()), input.dtype(), request.rules, request.names};
  if (input.handle().is_existing()) {
    start.input.storage_elements = input.handle().get()->element_count();
  }
  if (const auto* code = std::get_if<OpsCode>(&request.goal)) {
    return compile_ops(code->text, start);
  }
  return {compile_reshape(std::get<Shape>(request.goal), start)};
}

ReshapeAction action_of_whole(const PlannedChain& planned) {
  // Steps that undo each other change nothing, but Burn's verdict on an unchanged layout stands.
  bool updates = planned.result() != planned.chain.input.layout;
  for (std::size_t step = 0; step < planned.outcomes.size(); ++step) {
    const PlannedStep& outcome = planned.outcomes[step];
    if (!outcome.copies.empty()) {
      return Recompute{};
    }
    updates = updates || (std::holds_alternative<UpdateStrides>(outcome.action) &&
                          outcome.result.layout == planned.before(step).layout);
  }
  return updates ? ReshapeAction(UpdateStrides{planned.result().strides()}) : NoChange{};
}

void add_plan_step(Plan& plan, const PlannedChain& planned, std::size_t index) {
  const PlannedStep& outcome = planned.outcomes[index];
  PlanStep step{planned.chain.steps[index].text, outcome.action, outcome.result.layout};
  for (const PlannedCopy& copy : outcome.copies) {
    const std::int64_t bytes = packed_bytes(plan.input.dtype(), copy.source.element_count());
    step.bytes_copied = checked_add(step.bytes_copied, bytes);
    plan.copy_sources.push_back(copy.source);
  }
  step.is_refused = outcome.is_refused;
  if (!outcome.copies.empty()) {
    step.explanation = explain_copy(planned, index);
  }
  plan.bytes_copied = checked_add(plan.bytes_copied, step.bytes_copied);
  plan.steps.push_back(std::move(step));
}

}  // namespace

bool Plan::is_refused() const {
  return std::any_of(steps.begin(), steps.end(), [](const auto& step) { return step.is_refused; });
}

Plan make_plan(const Tensor& input, const PlanRequest& request) {
  if (input.dtype() == DType::Opaque) {
    fail("elements of dtype {} have no known size; plan the layout alone with --shape",
         input.dtype_name());
  }
  CompiledChain compiled = compile_request(input, request);
  const PlannedChain planned = plan_chain(std::move(compiled.chain));
  Plan plan{input, request.rules, action_of_whole(planned)};
  for (std::size_t step = 0; step < planned.outcomes.size(); ++step) {
    add_plan_step(plan, planned, step);
  }
  if (plan.copies()) {
    plan.copy_free_input_strides = copy_free_input_strides(planned.chain);
  }
  plan.warnings = warnings_about(planned);
  plan.notes = std::move(compiled.notes);
  plan.side_copy = std::move(compiled.side_copy);
  return plan;
}

Tensor carry_out(const Plan& plan) {
  Tensor tensor = plan.input;
  for (const Layout& source : plan.copy_sources) {
    tensor = tensor.with_layout(source).row_major_copy();
  }
  return tensor.with_layout(plan.result());
}

}  // namespace tenspect
