#include "tenspect/batch_stacker.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "tensor/cast_rules.hpp"
#include "tensor/pad_rules.hpp"
#include "tensor/scaled_codes.hpp"
#include "tensor/stack_plan.hpp"
#include "tensor/storage/generated_integers.hpp"
#include "tensor/storage/stack_storage.hpp"

namespace tenspect {
namespace {

Tensor lengths_of(const std::shared_ptr<const StackPlan>& plan) {
  const auto rank = static_cast<std::int64_t>(plan->items().at(0).block->rank());
  Shape shape{static_cast<std::int64_t>(plan->items().count)};
  if (rank > 1) {
    shape.push_back(rank);
  }
  return generated_integers(std::move(shape), [plan, rank](std::int64_t position) {
    const ItemRun run = plan->items().at(position / rank);
    const std::int64_t extent = run.block->extent(run.row, position % rank);
    return position % rank == 0 ? plan->kept_length(extent) : extent;
  });
}

RealValues real_values_of(const std::shared_ptr<const StackPlan>& plan, TensorLocation location) {
  RealValues real{
      0, Tensor(DType::Bool, Layout::contiguous(plan->shape()), stacked_mask(plan), location),
      lengths_of(plan).with_location(location)};
  plan->items().for_each_run([&](std::size_t item, const ItemRun& run) {
    const std::int64_t inner_count = run.block->inner_count();
    for (std::size_t i = 0; i < run.count; ++i) {
      const std::int64_t length = run.block->length(run.row + i);
      real.count += plan->kept_length(length) * inner_count;
      if (const std::int64_t cut = (length - plan->kept_length(length)) * inner_count) {
        real.truncated_items.push_back(item + i);
        real.truncated_elements += cut;
      }
    }
  });
  return real;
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

using Fields = std::vector<BatchStacker::Field>;

void append_fields(const GroupColumn& groups, const std::string& name, Fields& fields) {
  const TensorGroup& first = *groups.front();
  const auto columns = in_context({}, name, [&] { return member_columns(groups); });
  if (first.is_tensor()) {
    fields.push_back({name, {}, {}, {}, {}});
    fields.back().items.reserve(groups.size());
    for (const TensorGroup* group : groups) {
      fields.back().items.push_back(group->tensor());
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    append_fields(columns[i], name + "." + first.members()[i].name, fields);
  }
}

void append_side(const std::vector<BatchStacker::Item>& items,
                 TensorGroup BatchStacker::Item::*side, const std::string& name, Fields& fields) {
  if (items.empty()) {
    fail("there are no items to stack");
  }
  GroupColumn groups;
  for (const BatchStacker::Item& item : items) {
    groups.push_back(&(item.*side));
  }
  append_fields(groups, name, fields);
}

/// Takes stacked fields from `next` on, and gives them the nesting of `model`.
TensorGroup nested_like(const TensorGroup& model,
                        std::vector<TensorGroup::Member>::const_iterator& next) {
  if (model.is_tensor()) {
    return (next++)->group;
  }
  std::vector<TensorGroup::Member> members;
  for (const TensorGroup::Member& member : model.members()) {
    members.push_back({member.name, nested_like(member.group, next)});
  }
  return TensorGroup(std::move(members));
}

TensorGroup batch_side(const std::vector<BatchStacker::Item>& items,
                       TensorGroup BatchStacker::Item::*side, const std::string& name,
                       TensorLocation location, const StackOptions& options) {
  Fields fields;
  append_side(items, side, name, fields);
  for (BatchStacker::Field& field : fields) {
    field.dtype = options.dtype;
    field.origin_of = options.origin_of;
    field.cast_counter = options.cast_counter;
  }
  BatchOptions rules{location, options.axis, options.joining, {}, {}, {}};
  if (options.padding) {
    rules.padding = *options.padding;
    rules.pads.push_back({std::nullopt, options.padding->value});
  }
  const TensorGroup stacked = BatchStacker::batch(std::move(fields), rules);
  auto next = stacked.members().begin();
  return nested_like(items.front().*side, next);
}

/// The dtype to which the rules take every item; empty if they leave two apart, or touch none.
std::optional<DType> dtype_after_casts(const BatchStacker::Field& field,
                                       std::span<const CastRule> rules, CastScope scope) {
  std::optional<DType> shared;
  for (std::size_t item = 0; item < field.items.size() && !rules.empty(); ++item) {
    const DType dtype = field.items[item].dtype();
    const DType target = cast_target(rules, field.name, dtype, scope).value_or(dtype);
    if (shared.value_or(target) != target) {
      return std::nullopt;
    }
    shared = target;
  }
  return shared;
}

}  // namespace

TensorGroup::TensorGroup(Stacked stacked)
    : tensor_(std::move(stacked.tensor)),
      real_values_(stacked.real_values
                       ? std::make_shared<const RealValues>(std::move(*stacked.real_values))
                       : nullptr) {}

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

TensorGroup BatchStacker::batch(std::vector<Field> fields, const BatchOptions& options) {
  std::vector<std::string> names;
  for (const Field& field : fields) {
    if (field.items.empty() || field.items.size() != fields.front().items.size()) {
      fail("cannot stack '{}': it has {}, and '{}' has {}", excerpt(field.name),
           count_text(std::ssize(field.items), "item"), excerpt(fields.front().name),
           count_text(std::ssize(fields.front().items)));
    }
    names.push_back(field.name);
  }
  require_pad_names_match(options.pads, names);
  require_cast_globs_match(options.casts, names);
  const std::unordered_set<std::string_view> known(names.begin(), names.end());
  const HasName has_name = [&](const std::string& name) { return known.contains(name); };

  std::vector<TensorGroup::Member> members;
  for (Field& field : fields) {
    const DType from = field.items.front().dtype();
    const std::optional<DType> dtype =
        field.dtype ? field.dtype
                    : dtype_after_casts(field, options.casts, cast_scope_of(fields.size()));
    const StackOptions stacking{options.axis,
                                options.joining,
                                padding_of_field(options, field.name, from, fields.size()),
                                dtype,
                                std::move(field.origin_of),
                                std::move(field.cast_counter)};
    in_context({}, field.name, [&] {
      if (const auto scales =
              dtype.value_or(from) == from ? std::nullopt : scales_of(field.name, from, has_name)) {
        require_codes_stay_codes(from, dtype.value_or(from), *scales);
      }
      members.push_back(
          {field.name, TensorGroup(stack(std::move(field.items), options.location, stacking))});
    });
  }
  return TensorGroup(std::move(members));
}

BatchStacker::Batch BatchStacker::batch(const std::vector<Item>& items,
                                        const BatchOptions& options) {
  Fields fields;
  append_side(items, &Item::input, "input", fields);
  append_side(items, &Item::target, "target", fields);
  const TensorGroup stacked = batch(std::move(fields), options);
  auto next = stacked.members().begin();
  TensorGroup input = nested_like(items.front().input, next);
  return {std::move(input), nested_like(items.front().target, next)};
}

BatchStacker::Batch BatchStacker::batch(const std::vector<Item>& items, TensorLocation location,
                                        const StackOptions& input_options,
                                        const StackOptions& target_options) {
  return {batch_side(items, &Item::input, "input", location, input_options),
          batch_side(items, &Item::target, "target", location, target_options)};
}

Stacked BatchStacker::stack(std::vector<Tensor> items, TensorLocation location,
                            const StackOptions& options) {
  return stack_items(ItemList::of(std::move(items)), location, options);
}

Stacked stack_items(ItemList items, TensorLocation location, const StackOptions& options) {
  const auto plan = std::make_shared<const StackPlan>(std::move(items), options);
  Layout layout = Layout::contiguous(plan->shape());
  Stacked stacked{Tensor(plan->dtype(), std::move(layout), stacked_values(plan), location), {}};
  if (plan->padding()) {
    stacked.real_values = real_values_of(plan, location);
  }
  return stacked;
}

}  // namespace tenspect
