#include "core/chain/code/trail.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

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
    fail("the shape of {} is unknown; plan the code before it and after it apart", node.layer);
  }
  return node.placement.layout;
}

TensorId Trail::extend(TensorId tensor, Step step) {
  require_within(kStepLimit, std::ssize(nodes_));
  const Placement input{layout_of(tensor), nodes_[tensor.index].placement.storage_elements};
  Placement result = plan_step(input, step, rules_).result;
  nodes_.push_back({tensor, std::move(step), std::move(result)});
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
    return tensor;
  }
  if (!nodes_[tensor.index].layer.empty()) {
    return tensor;
  }
  note(fmt::format("the plan ends where {} takes over", call));
  Node output = nodes_[tensor.index];
  output.layer = call;
  nodes_.push_back(std::move(output));
  return {nodes_.size() - 1};
}

bool Trail::knows(std::string_view name) const { return name == "x" || names_.contains(name); }

TensorId Trail::acted_on(const std::string& name) {
  if (const auto branch = branches_.find(name); branch != branches_.end()) {
    result_ = branch->second;
    unindexed_parts_.reset();
    branches_.erase(branch);
  }
  const auto named = names_.find(name);
  if (named != names_.end() && named->second != result_) {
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
    branches_.erase(name);
  }
  names_[result_name_] = tensor;
}

void Trail::set_result(PartsId parts) { unindexed_parts_ = parts; }

void Trail::add_branch(const std::string& name, TensorId tensor) {
  names_[name] = tensor;
  branches_[name] = tensor;
}

void Trail::require_single_result() const {
  if (unindexed_parts_) {
    fail("{} gives {}; add an index, such as [0]", excerpt(splits_[unindexed_parts_->index].text),
         count_text(part_count(*unindexed_parts_), "part"));
  }
}

Chain Trail::chain() const {
  require_single_result();
  Chain chain{nodes_.front().placement, rules_};
  for (TensorId tensor = result_; tensor != kInputTensor; tensor = nodes_[tensor.index].parent) {
    chain.steps.push_back(nodes_[tensor.index].step);
  }
  std::reverse(chain.steps.begin(), chain.steps.end());
  return chain;
}

void Trail::note(std::string text) {
  if (std::find(notes_.begin(), notes_.end(), text) == notes_.end()) {
    notes_.push_back(std::move(text));
  }
}

}  // namespace tenspect
