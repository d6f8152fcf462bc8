#include "plan/python/trail.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr TensorId kInputTensor{0};

}  // namespace

Trail::Trail(Placement input, Rules rules) : rules_(rules) {
  nodes_.push_back({kInputTensor, {}, std::move(input)});
}

const Layout& Trail::layout_of(TensorId tensor) const {
  const Node& node = nodes_[tensor.index];
  if (!node.layer.empty()) {
    fail("the shape of {} is unknown; {}", node.layer, kPlanApartAdvice);
  }
  return node.placement.layout;
}

TensorId Trail::extend(TensorId tensor, Step step) {
  require_within(kStepLimit, std::ssize(nodes_));
  const Placement input{layout_of(tensor), nodes_[tensor.index].placement.storage_elements};
  PlannedStep planned = plan_step(input, step, rules_);
  nodes_.push_back({tensor, std::move(step), std::move(planned.result), !planned.copies.empty(),
                    planned.is_refused});
  return {nodes_.size() - 1};
}

PartsId Trail::split(TensorId tensor, std::string text, Parts parts) {
  splits_.push_back({tensor, std::move(text), std::move(parts)});
  return {splits_.size() - 1};
}

std::int64_t Trail::part_count(PartsId parts) const { return splits_[parts.index].parts.count; }

TensorId Trail::part(PartsId parts, std::int64_t index) {
  const Split& split = splits_[parts.index];
  const std::int64_t count = split.parts.count;
  if (index < -count || index >= count) {
    fail("index {} is out of range: {} gives {}", index, excerpt(split.text),
         count_text(count, "part"));
  }
  return extend(split.tensor, {fmt::format("{}[{}]", split.text, index), OpKind::Slice,
                               split.parts.moves_of(index < 0 ? index + count : index)});
}

TensorId Trail::through_layer(TensorId tensor, const std::string& call) {
  if (tensor == kInputTensor) {
    note(fmt::format("the input stands for the output of {}", call));
    input_layer_ = call;
    return tensor;
  }
  if (!nodes_[tensor.index].layer.empty()) {
    return tensor;
  }
  note(fmt::format("the plan ends where {} takes over", call));
  nodes_.push_back({.parent = tensor, .layer = call});
  return {nodes_.size() - 1};
}

std::string Trail::advice_on_input() const {
  return input_layer_.empty()
             ? ""
             : fmt::format(
                   "; the input stands for the output of {}, so give that shape, and with "
                   "--let any size that is read before it",
                   input_layer_);
}

bool Trail::knows(std::string_view name) const { return name == "x" || names_.contains(name); }

bool Trail::is_input(std::string_view name) const {
  const auto named = names_.find(name);
  return named != names_.end() && named->second == kInputTensor;
}

TensorId Trail::acted_on(const std::string& name) {
  const auto named = names_.find(name);
  if (named != names_.end() && has_branches_) {
    result_ = named->second;
    unindexed_parts_.reset();
  } else if (named != names_.end() ? named->second != result_ : has_steps()) {
    note(fmt::format("'{}' is taken to be the result of the statement before", excerpt(name)));
  }
  result_name_ = name;
  names_[name] = result_;
  return acted_on();
}

TensorId Trail::acted_on() {
  require_single_result();
  return result_;
}

TensorId Trail::looked_at(const std::string& name) {
  if (!knows(name) && !names_.empty()) {
    note(fmt::format("'{}' is taken to be the input", excerpt(name)));
  }
  return names_.try_emplace(name, kInputTensor).first->second;
}

void Trail::set_result(TensorId tensor, const std::vector<std::string>& names) {
  result_ = tensor;
  unindexed_parts_.reset();
  for (const std::string& name : names) {
    result_name_ = name;
    names_[name] = tensor;
  }
  names_[result_name_] = tensor;
}

void Trail::set_result(PartsId parts) { unindexed_parts_ = parts; }

void Trail::require_single_result() const {
  if (unindexed_parts_) {
    fail("{} gives {}; add an index, such as [0]", excerpt(splits_[unindexed_parts_->index].text),
         count_text(part_count(*unindexed_parts_), "part"));
  }
}

TensorId Trail::end_of_plan() {
  const auto refused =
      std::find_if(nodes_.begin(), nodes_.end(), [](const Node& node) { return node.is_refused; });
  const TensorId first_refused{static_cast<std::size_t>(refused - nodes_.begin())};
  TensorId ancestor = result_;
  while (ancestor.index > first_refused.index) {
    ancestor = nodes_[ancestor.index].parent;
  }
  if (refused == nodes_.end() || ancestor == first_refused) {
    return result_;
  }
  note(fmt::format("the plan leads to {}, which is refused, and not to the last result",
                   excerpt(refused->step.text)));
  return first_refused;
}

CompiledChain Trail::finish() && {
  require_single_result();
  CompiledChain compiled{{nodes_.front().placement, rules_}};
  std::int64_t left_out = 0;
  const TensorId end = end_of_plan();
  TensorId wanted = end;
  // A node comes after its parent, so one pass backwards meets the whole chain.
  for (std::size_t index = nodes_.size(); --index > 0;) {
    Node& node = nodes_[index];
    const bool is_on_chain = index == wanted.index;
    wanted = is_on_chain ? node.parent : wanted;
    if (!node.layer.empty()) {
      continue;
    }
    if (is_on_chain) {
      compiled.chain.steps.push_back(std::move(node.step));
    } else if (node.step.kind != OpKind::Slice) {
      ++left_out;
      compiled.side_copy = node.copies ? std::optional(node.step.text) : compiled.side_copy;
    }
  }
  std::reverse(compiled.chain.steps.begin(), compiled.chain.steps.end());
  if (left_out > 0 && end == result_) {
    note(fmt::format(
        "the plan leads to the last result, and leaves out {} on other tensors{}",
        count_text(left_out, "op"),
        compiled.side_copy ? "; there " + excerpt(*compiled.side_copy) + " copies" : ""));
  }
  compiled.notes = std::move(notes_);
  return compiled;
}

void Trail::note(std::string text) {
  if (std::find(notes_.begin(), notes_.end(), text) == notes_.end()) {
    notes_.push_back(std::move(text));
  }
}

}  // namespace tenspect
