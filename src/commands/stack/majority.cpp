#include "commands/stack/majority.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace tenspect {

std::size_t Majority::position_of(const Key& key) {
  const auto [position, is_new] = positions_.try_emplace(key, groups_.size());
  if (is_new) {
    groups_.push_back({key, {}});
  }
  return position->second;
}

void Majority::add(std::size_t row, const Key& key) {
  const std::size_t group = position_of(key);
  groups_[group].rows.push_back(row);
  ++row_count_;
  const std::size_t count = groups_[group].rows.size();
  const std::size_t most = groups_[largest_].rows.size();
  if (count > most || (count == most && group < largest_)) {
    largest_ = group;
  }
}

void Majority::appoint(const Key& key) { largest_ = position_of(key); }

const Majority::Group& Majority::largest() const { return groups_[largest_]; }

std::string Majority::largest_text() const {
  const std::int64_t count = std::ssize(largest().rows);
  if (count == 1) {
    return origin_text(origin_of_(largest().rows.front()));
  }
  const std::string others = "the other " + count_text(row_count_ - 1, "item");
  return count == row_count_ - 1 ? others : count_text(count) + " of " + others;
}

Mismatch Majority::mismatch(const std::function<ItemGroup(const Group&)>& describe) const {
  Mismatch mismatch;
  for (const Group& group : groups_) {
    if (group.rows.empty()) {
      continue;
    }
    ItemGroup described = describe(group);
    described.count = group.rows.size();
    if (&group == &largest()) {
      mismatch.majority = {described.form, {}, {}, described.count, {origin_of_(group.rows[0])}};
      continue;
    }
    for (const std::size_t row : group.rows) {
      described.items.push_back(origin_of_(row));
    }
    mismatch.odd_groups.push_back(std::move(described));
  }
  return mismatch;
}

std::string origin_text(const ItemOrigin& origin) {
  return origin.name.empty() ? origin.file : origin.file + "::" + origin.name;
}

}  // namespace tenspect
