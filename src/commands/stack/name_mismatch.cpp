#include "commands/stack/name_mismatch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/majority.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kMostFieldsNamed = 4;

/// Positions in `ItemSet::fields`, in rising order.
using FieldNumbers = Majority::Key;

/// The first of `fields` that are not in `others`; one more than is named, to show there are more.
FieldNumbers first_fields_not_in(const FieldNumbers& fields, const FieldNumbers& others) {
  FieldNumbers found;
  for (std::size_t i = 0; i < fields.size() && found.size() <= kMostFieldsNamed; ++i) {
    if (!std::binary_search(others.begin(), others.end(), fields[i])) {
      found.push_back(fields[i]);
    }
  }
  return found;
}

std::string field_names_text(const ItemSet& items, const FieldNumbers& fields) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(fields.size(), kMostFieldsNamed); ++i) {
    const std::string& name = items.fields[fields[i]].name;
    names.push_back(name.empty() ? "an unnamed tensor" : "'" + excerpt(name) + "'");
  }
  if (fields.size() > kMostFieldsNamed) {
    names.emplace_back("...");
  }
  return names.empty() ? "no tensor" : joined(names, ", ");
}

/// Why some item lacks one of `fields`, if it has something else under that name.
std::string cause_of_absence(const ItemSet& items, const FieldNumbers& fields) {
  for (const std::int64_t number : fields) {
    const ItemField& field = items.fields[number];
    for (const Skipped& part : items.skipped) {
      if (!part.name.empty() && ("." + part.name).ends_with("." + field.name)) {
        return fmt::format(": in {}::{}, {}", part.path, excerpt(part.name), part.reason);
      }
    }
    if (field.is_text_elsewhere) {
      return fmt::format(": '{}' holds no numbers in some items", excerpt(field.name));
    }
  }
  return {};
}

/// Leaves out the fields that only odd items have. Empty if an item lacks a usual field, since to
/// drop that from all would hide the odd item.
std::vector<Setting> exclusion_of_extra_fields(const ItemSet& items, const FieldNumbers& usual) {
  std::vector<Setting> settings;
  for (std::int64_t number = 0; number < std::ssize(items.fields); ++number) {
    const ItemField& field = items.fields[number];
    if (!std::ranges::binary_search(usual, number)) {
      settings.push_back({"exclude", escape_glob(field.stacked_name())});
    } else if (field.column->size() < items.origins->size()) {
      return {};
    }
  }
  return settings.size() > kMostFieldsNamed ? std::vector<Setting>{} : settings;
}

Majority majority_by_names(const ItemSet& items) {
  std::vector<FieldNumbers> fields_of_item(items.origins->size());
  for (std::int64_t field = 0; field < std::ssize(items.fields); ++field) {
    for (const ItemBlock& block : items.fields[field].column->blocks()) {
      for (std::size_t row = 0; row < block.size(); ++row) {
        fields_of_item[block.item(row)].push_back(field);
      }
    }
  }
  Majority majority(items.origins, {});
  for (std::size_t item = 0; item < fields_of_item.size(); ++item) {
    majority.add(item, fields_of_item[item]);
  }
  return majority;
}

}  // namespace

std::optional<Mismatch> find_name_mismatch(const ItemSet& items) {
  if (std::all_of(items.fields.begin(), items.fields.end(), [&](const ItemField& field) {
        return field.column->size() == items.origins->size();
      })) {
    return std::nullopt;
  }
  const Majority majority = majority_by_names(items);
  const FieldNumbers& usual = majority.largest().key;
  const std::string others = majority.largest_text();
  const bool has_shared_field = std::ranges::any_of(items.fields, [&](const ItemField& field) {
    return field.column->size() == items.origins->size();
  });
  const std::string_view advice = !has_shared_field && items.origins->of(0).name.empty()
                                      ? " (leave it out, or pick each file's tensor as FILE::NAME)"
                                      : "";

  FieldNumbers partial;
  for (std::int64_t number = 0; number < std::ssize(items.fields); ++number) {
    if (items.fields[number].column->size() < items.origins->size() &&
        partial.size() <= kMostFieldsNamed) {
      partial.push_back(number);
    }
  }
  const std::string cause = cause_of_absence(items, partial);

  Mismatch mismatch = majority.mismatch([&](const Majority::Group& group) {
    const FieldNumbers lacking = first_fields_not_in(usual, group.key);
    const FieldNumbers extra = first_fields_not_in(group.key, usual);
    std::string difference = "lacks " + field_names_text(items, lacking);
    if (lacking.empty()) {
      difference = "also has " + field_names_text(items, extra);
    } else if (!extra.empty()) {
      difference = fmt::format("has {} in place of {}", field_names_text(items, extra),
                               field_names_text(items, lacking));
    }
    return ItemGroup{field_names_text(items, group.key), difference,
                     fmt::format("cannot stack an item that {}, unlike {}{}", difference, others,
                                 cause.empty() ? advice : std::string_view(cause))};
  });
  mismatch.aspect = "names";
  // In a tie, the items without a field may as well be the odd ones.
  if (cause.empty() && 2 * majority.largest().items.size() > items.origins->size()) {
    mismatch.fix = exclusion_of_extra_fields(items, usual);
  }
  if (mismatch.fix.empty()) {
    mismatch.remedy.pattern =
        has_shared_field
            ? "Leave those items out, or pick the fields that every item has."
            : "No name is in every item. FILE::NAME and FILE::'*' stack whatever the names.";
  } else {
    mismatch.remedy.settings = mismatch.fix;
    for (std::size_t i = 0; i < mismatch.fix.size(); ++i) {
      mismatch.remedy.pattern += "{} ";
    }
    mismatch.remedy.pattern += "keeps the fields that every item has.";
  }
  return mismatch;
}

}  // namespace tenspect
