#include "tenspect/batch_stacker.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "tensor/stack_plan.hpp"
#include "tensor/storage/stack_storage.hpp"

namespace tenspect {
namespace {

RealValues real_values_of(const std::shared_ptr<const StackPlan>& plan, TensorLocation location) {
  const auto rank = static_cast<std::int64_t>(plan->items().front().rank());
  std::int64_t count = 0;
  std::vector<std::int64_t> lengths;
  for (std::size_t item = 0; item < plan->items().size(); ++item) {
    const Shape kept = plan->kept_shape(item);
    count += element_count_of(kept);
    lengths.insert(lengths.end(), kept.begin(), kept.end());
  }
  Shape shape{std::ssize(plan->items())};
  if (rank > 1) {
    shape.push_back(rank);
  }
  return {count,
          Tensor(DType::Bool, Layout::contiguous(plan->shape()), stacked_mask(plan), location),
          Tensor::from_values(DType::Int64, shape, lengths).with_location(location)};
}

std::string group_contents_text(const TensorGroup& group) {
  std::vector<std::string> names;
  for (const TensorGroup::Member& member : group.members()) {
    names.push_back(member.name);
  }
  return group.is_tensor() ? "a tensor" : "the group {" + excerpt(joined(names, ", ")) + "}";
}

/// One entry for each item.
using GroupColumn = std::vector<const TensorGroup*>;

/// A column for each member of the first group. Throws unless all groups have the same names.
std::vector<GroupColumn> member_columns(const GroupColumn& groups) {
  const TensorGroup& first = *groups.front();
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const TensorGroup::Member& member : first.members()) {
    positions.emplace(member.name, positions.size());
  }
  std::vector<GroupColumn> columns(positions.size());
  for (std::size_t item = 0; item < groups.size(); ++item) {
    const auto& members = groups[item]->members();
    if (groups[item]->is_tensor() != first.is_tensor() || members.size() != positions.size() ||
        !std::all_of(members.begin(), members.end(),
                     [&](const auto& member) { return positions.contains(member.name); })) {
      fail("cannot stack item {}: it has {}, and item 0 has {}", item,
           group_contents_text(*groups[item]), group_contents_text(first));
    }
    for (const TensorGroup::Member& member : members) {
      columns[positions.at(member.name)].push_back(&member.group);
    }
  }
  return columns;
}

TensorGroup stack_groups(const GroupColumn& groups, const std::string& name,
                         TensorLocation location, const StackOptions& options) {
  const TensorGroup& first = *groups.front();
  const auto columns = in_context({}, name, [&] { return member_columns(groups); });
  if (first.is_tensor()) {
    std::vector<Tensor> tensors;
    tensors.reserve(groups.size());
    for (const TensorGroup* group : groups) {
      tensors.push_back(group->tensor());
    }
    return in_context({}, name, [&] {
      return BatchStacker::stack(std::move(tensors), location, options).tensor;
    });
  }
  std::vector<TensorGroup::Member> members;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string& member = first.members()[i].name;
    members.push_back(
        {member, stack_groups(columns[i], join_name(name, member), location, options)});
  }
  return TensorGroup(std::move(members));
}

}  // namespace

TensorGroup::TensorGroup(Tensor tensor) : tensor_(std::move(tensor)) {}

TensorGroup::TensorGroup(std::vector<Member> members) : members_(std::move(members)) {
  std::unordered_set<std::string_view> names;
  for (const Member& member : members_) {
    if (!names.insert(member.name).second) {
      fail("a group has two members named '{}'", member.name);
    }
  }
}

const Tensor& TensorGroup::tensor() const {
  if (!tensor_) {
    fail("{} is not one tensor", group_contents_text(*this));
  }
  return *tensor_;
}

const TensorGroup& TensorGroup::at(std::string_view name) const {
  for (const Member& member : members_) {
    if (member.name == name) {
      return member.group;
    }
  }
  fail("{} has no member '{}'", group_contents_text(*this), name);
}

BatchStacker::Batch BatchStacker::batch(const std::vector<Item>& items, TensorLocation location,
                                        const StackOptions& input_options,
                                        const StackOptions& target_options) {
  if (items.empty()) {
    fail("there are no items to stack");
  }
  GroupColumn inputs;
  GroupColumn targets;
  for (const Item& item : items) {
    inputs.push_back(&item.input);
    targets.push_back(&item.target);
  }
  TensorGroup input = stack_groups(inputs, "input", location, input_options);
  TensorGroup target = stack_groups(targets, "target", location, target_options);
  return {std::move(input), std::move(target)};
}

Stacked BatchStacker::stack(std::vector<Tensor> items, TensorLocation location,
                            const StackOptions& options) {
  const auto plan = std::make_shared<const StackPlan>(std::move(items), options);
  Layout layout = Layout::contiguous(plan->shape());
  Stacked stacked{Tensor(plan->dtype(), std::move(layout), stacked_values(plan), location), {}};
  if (plan->padding()) {
    stacked.real_values = real_values_of(plan, location);
  }
  return stacked;
}

}  // namespace tenspect
