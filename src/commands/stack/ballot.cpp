#include "commands/stack/ballot.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace tenspect {

std::size_t Ballot::position_of(const Key& key) {
  const auto [position, is_new] = positions_.try_emplace(key, groups_.size());
  if (is_new) {
    groups_.push_back({key, {}});
  }
  return position->second;
}

void Ballot::add(std::size_t row, const Key& key) {
  const std::size_t group = position_of(key);
  groups_[group].rows.push_back(row);
  ++row_count_;
  const std::size_t count = groups_[group].rows.size();
  const std::size_t most = groups_[majority_].rows.size();
  if (count > most || (count == most && group < majority_)) {
    majority_ = group;
  }
}

void Ballot::appoint(const Key& key) { majority_ = position_of(key); }

const Ballot::Group& Ballot::majority() const { return groups_[majority_]; }

std::string Ballot::majority_text() const {
  const std::int64_t count = std::ssize(majority().rows);
  if (count == 1) {
    return origin_text(origin_of_(majority().rows.front()));
  }
  const std::string others = "the other " + count_text(row_count_ - 1, "item");
  return count == row_count_ - 1 ? others : count_text(count) + " of " + others;
}

Mismatch Ballot::mismatch(const std::function<ItemGroup(const Group&)>& describe) const {
  Mismatch mismatch;
  for (const Group& group : groups_) {
    if (group.rows.empty()) {
      continue;
    }
    ItemGroup described = describe(group);
    described.count = group.rows.size();
    if (&group == &majority()) {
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
