#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Sorts items into groups by a key, and sets the largest group against the others.
class Majority {
 public:
  using Key = std::vector<std::int64_t>;

  struct Group {
    Key key;
    std::vector<std::size_t> items;
  };

  /// Items are named with `field`, which may be empty.
  Majority(std::shared_ptr<const ItemOrigins> origins, std::string field)
      : origins_(std::move(origins)), field_(std::move(field)) {}

  void add(std::size_t item, const Key& key);
  /// After the last `add`: makes the items with `key` the majority, even if there are none.
  void appoint(const Key& key);

  [[nodiscard]] bool is_unanimous() const noexcept { return groups_.size() <= 1; }
  /// In the order of their first items.
  [[nodiscard]] const std::vector<Group>& groups() const noexcept { return groups_; }
  /// The largest group; among equals, the first.
  [[nodiscard]] const Group& largest() const;
  /// The majority as an odd item sees it: "the other 9 items", "8 of the other 9 items", "a.npy".
  [[nodiscard]] std::string largest_text() const;

  /// `describe` gives a group's form, difference and message.
  [[nodiscard]] Mismatch mismatch(const std::function<ItemGroup(const Group&)>& describe) const;

 private:
  [[nodiscard]] std::size_t position_of(const Key& key);

  std::shared_ptr<const ItemOrigins> origins_;
  std::string field_;
  std::map<Key, std::size_t> positions_;
  std::vector<Group> groups_;
  std::size_t largest_ = 0;
  std::int64_t item_count_ = 0;
};

}  // namespace tenspect
