#include "commands/stack/item_origins.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"
#include "base/names.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

void ItemOrigins::append(ItemSource source) {
  require_within(kItemLimit, checked_signed(size() + source.item_count));
  ends_.push_back(size() + source.item_count);
  sources_.push_back(std::move(source));
}

ItemOrigin ItemOrigins::of(std::size_t item, const std::string& field) const {
  const auto end = std::ranges::upper_bound(ends_, item);
  const auto& [origin, count, naming] = sources_[end - ends_.begin()];
  const std::string number = std::to_string(item + count - *end);
  const std::string name = join_name(naming == ItemNaming::Numbered ? number : origin.name, field);
  return {origin.file, naming == ItemNaming::Rows ? name + "[" + number + "]" : name};
}

std::string origin_text(const ItemOrigin& origin) {
  return origin.name.empty() ? origin.file : origin.file + "::" + origin.name;
}

}  // namespace tenspect
