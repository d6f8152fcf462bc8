#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "commands/stack/field_options.hpp"
#include "commands/stack/item_set.hpp"

namespace tenspect {

/// Items that are alike in what a `Mismatch` is about.
struct ItemGroup {
  /// What they have, such as "[3, 64, 63]".
  std::string form;
  /// How that differs from the majority's, such as "axis 2 is 63".
  std::string difference;
  /// The whole error for any one of them.
  std::string message;
  std::size_t count = 0;
  /// In input order: all of an odd group, and the first of the majority.
  std::vector<std::size_t> items;
};

/// One way in which the items disagree.
struct Mismatch {
  /// "names", "value", "dtype", "shape", "rank" or "length".
  std::string aspect;
  /// Empty for names, and for unnamed tensors.
  std::string field;
  /// The largest group; among equals, the first. For a length, the items that fit.
  ItemGroup majority;
  /// In the order of their first items.
  std::vector<ItemGroup> odd_groups;
  /// The settings that resolve it and lose nothing; empty if there are none.
  std::vector<Setting> fix;
  /// A sentence about `fix`, or about what to do without one.
  Hint remedy;
  /// Other settings that may take the place of `fix`.
  Hint alternative;
  std::shared_ptr<const ItemOrigins> origins;

  [[nodiscard]] ItemOrigin origin_of(std::size_t item) const { return origins->of(item, field); }
  /// Whether it is about which fields the items have, and not about their tensors.
  [[nodiscard]] bool is_about_fields() const { return aspect == "names" || aspect == "value"; }
};

/// Compares the items' headers. Throws `Error` if the majority has no such axis as `options` name.
[[nodiscard]] std::vector<Mismatch> find_mismatches(const ItemSet& items,
                                                    std::span<const FieldOptions> options);

}  // namespace tenspect
