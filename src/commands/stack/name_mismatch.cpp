#include "commands/stack/name_mismatch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/ballot.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kMostFieldsNamed = 4;

/// Positions in `ItemSet::fields`, in rising order.
using FieldNumbers = Ballot::Key;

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

/// The flags that keep only the fields that every item has; empty if there are none.
std::string flags_for_common_fields(const ItemSet& items) {
  std::vector<std::string> only;
  std::vector<std::string> exclude;
  for (const ItemField& field : items.fields) {
    const std::string glob = shell_word(escape_glob(field.stacked_name()));
    if (field.items.size() == items.origins.size()) {
      only.push_back("--only " + glob);
    } else {
      exclude.push_back("--exclude " + glob);
    }
  }
  const std::vector<std::string>& flags = exclude.size() <= only.size() ? exclude : only;
  return flags.size() > kMostFieldsNamed ? flags.front() + " ..." : joined(flags, " ");
}

Ballot ballot_on_names(const ItemSet& items) {
  std::vector<FieldNumbers> fields_of_item(items.origins.size());
  for (std::size_t field = 0; field < items.fields.size(); ++field) {
    for (const std::size_t item : items.fields[field].items) {
      fields_of_item[item].push_back(static_cast<std::int64_t>(field));
    }
  }
  Ballot ballot([&items](std::size_t item) { return items.origins[item]; });
  for (std::size_t item = 0; item < fields_of_item.size(); ++item) {
    ballot.add(item, fields_of_item[item]);
  }
  return ballot;
}

}  // namespace

std::optional<Mismatch> find_name_mismatch(const ItemSet& items) {
  if (std::all_of(items.fields.begin(), items.fields.end(), [&](const ItemField& field) {
        return field.items.size() == items.origins.size();
      })) {
    return std::nullopt;
  }
  const Ballot ballot = ballot_on_names(items);
  const FieldNumbers& usual = ballot.majority().key;
  const std::string majority = ballot.majority_text();
  const std::string flags = flags_for_common_fields(items);
  const bool are_files = items.origins.front().name.empty();
  std::string advice = "add " + flags;
  if (flags.empty()) {
    advice = are_files ? "leave it out, or pick each file's tensor as FILE::NAME" : "leave it out";
  }

  Mismatch mismatch = ballot.mismatch([&](const Ballot::Group& group) {
    const FieldNumbers lacking = first_fields_not_in(usual, group.key);
    const FieldNumbers extra = first_fields_not_in(group.key, usual);
    std::string difference = "lacks " + field_names_text(items, lacking);
    if (lacking.empty()) {
      difference = "also has " + field_names_text(items, extra);
    } else if (!extra.empty()) {
      difference = fmt::format("has {} in place of {}", field_names_text(items, extra),
                               field_names_text(items, lacking));
    }
    return ItemGroup{
        field_names_text(items, group.key), difference,
        fmt::format("cannot stack an item that {}, unlike {} ({})", difference, majority, advice)};
  });
  mismatch.aspect = "names";
  mismatch.remedies.push_back(
      flags.empty() ? "No name is in every item. FILE::NAME and FILE::'*' stack whatever the names."
                    : flags + " keeps the fields that every item has.");
  return mismatch;
}

}  // namespace tenspect
