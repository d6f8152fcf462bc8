#include "commands/stack/majority.hpp"

#include "base/text.hpp"

namespace tenspect {

std::size_t Majority::position_of(const Key& key) {
  const auto [position, is_new] = positions_.try_emplace(key, groups_.size());
  if (is_new) {
    groups_.push_back({key, {}});
  }
  return position->second;
}

void Majority::add(std::size_t item, const Key& key) {
  const std::size_t group = position_of(key);
  groups_[group].items.push_back(item);
  ++item_count_;
  const std::size_t count = groups_[group].items.size();
  const std::size_t most = groups_[largest_].items.size();
  if (count > most || (count == most && group < largest_)) {
    largest_ = group;
  }
}

void Majority::appoint(const Key& key) { largest_ = position_of(key); }

const Majority::Group& Majority::largest() const { return groups_[largest_]; }

std::string Majority::largest_text() const {
  const std::int64_t count = std::ssize(largest().items);
  if (count == 1) {
    return origin_text(origins_->of(largest().items.front(), field_));
  }
  const std::string others = "the other " + count_text(item_count_ - 1, "item");
  return count == item_count_ - 1 ? others : count_text(count) + " of " + others;
}

Mismatch Majority::mismatch(const std::function<ItemGroup(const Group&)>& describe) const {
  Mismatch mismatch;
  mismatch.origins = origins_;
  for (const Group& group : groups_) {
    if (group.items.empty()) {
      continue;
    }
    ItemGroup described = describe(group);
    described.count = group.items.size();
    if (&group == &largest()) {
      mismatch.majority = {described.form, {}, {}, described.count, {group.items[0]}};
      continue;
    }
    described.items = group.items;
    mismatch.odd_groups.push_back(std::move(described));
  }
  return mismatch;
}

}  // namespace tenspect
