#include "commands/stack/value_mismatch.hpp"

#include <fmt/format.h>

#include <map>

#include "commands/stack/majority.hpp"

namespace tenspect {

std::optional<Mismatch> find_value_mismatch(const ItemSet& items, const ItemField& field) {
  if (field.bad_values.empty()) {
    return std::nullopt;
  }
  // A group's key is the position of its first bad value, and empty for the numbers.
  Majority majority(items.origins, field.name);
  for (std::size_t item = 0; item < items.origins->size(); ++item) {
    if (field.column->find(item).block != nullptr) {
      majority.add(item, {});
    }
  }
  std::map<std::string_view, std::int64_t> firsts;
  for (std::int64_t i = 0; i < std::ssize(field.bad_values); ++i) {
    const BadValue& value = field.bad_values[i];
    majority.add(value.item, {firsts.try_emplace(value.description, i).first->second});
  }
  majority.appoint({});
  Mismatch mismatch = majority.mismatch([&](const Majority::Group& group) {
    if (group.key.empty()) {
      return ItemGroup{"numbers"};
    }
    const std::string& description = field.bad_values[group.key[0]].description;
    return ItemGroup{description, "a bad value",
                     fmt::format("cannot stack a bad value: it is {}, unlike in {}", description,
                                 majority.largest_text())};
  });
  mismatch.aspect = "value";
  mismatch.field = field.name;
  mismatch.remedy.pattern = "Mend those values, or leave those items out.";
  return mismatch;
}

}  // namespace tenspect
