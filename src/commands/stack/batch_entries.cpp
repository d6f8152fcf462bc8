#include "commands/stack/batch_entries.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/names.hpp"
#include "commands/hint_trial.hpp"
#include "commands/renaming.hpp"
#include "formats/format.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

/// A rule without a glob is meant for the fields. It reaches the lengths only where it is sure to
/// hold them, so that `uint8` for pixels does not fail on a height of 300. The index is no part of
/// a model's input, and is cast only by its very name.
DType dtype_of_added(const BatchEntry& entry, std::vector<CastRule> rules) {
  std::erase_if(rules, [&](const CastRule& rule) {
    return entry.content == EntryContent::ItemIndex
               ? rule.glob != entry.name
               : !rule.glob && !holds_every_value(DType::Int32, rule.dtype);
  });
  return cast_target(rules, entry.name, entry.dtype, CastScope::SeveralTensors)
      .value_or(entry.dtype);
}

}  // namespace

std::vector<BatchEntry> batch_entries(const ItemSet& items, std::span<const FieldOptions> options,
                                      const StackRequest& request) {
  const bool has_room = !request.items.output ||
                        writer_for(request.items.output->text()).capacity != Capacity::OneTensor;
  const Selection wanted{{}, items.excludes_of_no_field};
  std::vector<BatchEntry> entries;
  // A script's casts stay valid when it leaves a tensor out.
  std::vector<std::string> castable_names{kIndexName};
  const auto add = [&](BatchEntry entry) {
    if (has_room && wanted.keeps(entry.name)) {
      entry.dtype = dtype_of_added(entry, request.fields.casts);
      entries.push_back(std::move(entry));
    }
  };
  for (std::size_t number = 0; number < options.size(); ++number) {
    const std::string name = items.fields[number].stacked_name();
    const StackOptions& stack = options[number].stack;
    entries.push_back({name, EntryContent::Values, stack.dtype.value(), number});
    castable_names.push_back(name);
    if (!stack.padding || items.fields[number].samples.front().rank() == 0) {
      continue;
    }
    castable_names.insert(castable_names.end(), {name + kMaskSuffix, name + kLengthsSuffix});
    if (request.masks == Masks::Written) {
      add({name + kMaskSuffix, EntryContent::Mask, DType::Bool, number});
      add({name + kLengthsSuffix, EntryContent::Lengths, DType::Int64, number});
    }
  }
  if (request.batch_size || request.shuffle_seed) {
    add({kIndexName, EntryContent::ItemIndex});
  } else {
    castable_names.erase(castable_names.begin());
  }
  require_cast_globs_match(request.fields.casts, castable_names);
  return entries;
}

std::vector<std::string> written_names(std::span<const BatchEntry> entries,
                                       const StackRequest& request) {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> taken;
  for (const BatchEntry& entry : entries) {
    if (!taken.insert(entry.name).second) {
      throw Error(ErrorKind::BadUsage,
                  "the items have a field of this name, and stack adds one too",
                  hint_to_add({{"exclude", escape_glob(entry.name)}}), {}, entry.name);
    }
    names.push_back(entry.name);
  }
  return renamed(request.renames, names);
}

}  // namespace tenspect
