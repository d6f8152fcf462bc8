#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "commands/stack/mismatch.hpp"

namespace tenspect {

/// Sorts rows into groups by a key, and sets the largest group against the others.
class Majority {
 public:
  using Key = std::vector<std::int64_t>;

  struct Group {
    Key key;
    std::vector<std::size_t> rows;
  };

  using OriginOf = std::function<ItemOrigin(std::size_t row)>;

  explicit Majority(OriginOf origin_of) : origin_of_(std::move(origin_of)) {}

  void add(std::size_t row, const Key& key);
  /// After the last `add`: makes the rows with `key` the majority, even if there are none.
  void appoint(const Key& key);

  [[nodiscard]] bool is_unanimous() const noexcept { return groups_.size() <= 1; }
  /// In the order of their first rows.
  [[nodiscard]] const std::vector<Group>& groups() const noexcept { return groups_; }
  /// The largest group; among equals, the first.
  [[nodiscard]] const Group& largest() const;
  /// The majority as an odd item sees it: "the other 9 items", "8 of the other 9 items", "a.npy".
  [[nodiscard]] std::string largest_text() const;

  /// `describe` gives a group's form, difference and message.
  [[nodiscard]] Mismatch mismatch(const std::function<ItemGroup(const Group&)>& describe) const;

 private:
  [[nodiscard]] std::size_t position_of(const Key& key);

  OriginOf origin_of_;
  std::map<Key, std::size_t> positions_;
  std::vector<Group> groups_;
  std::size_t largest_ = 0;
  std::int64_t row_count_ = 0;
};

/// "FILE", or "FILE::NAME".
[[nodiscard]] std::string origin_text(const ItemOrigin& origin);

}  // namespace tenspect
