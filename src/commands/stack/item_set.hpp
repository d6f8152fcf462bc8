#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "commands/stack/file_items.hpp"
#include "runtime/file_counter.hpp"

namespace tenspect {

/// The tensors that the items hold under one name.
struct ItemField {
  /// Empty for unnamed tensors and a glob's matches.
  std::string name;
  /// The items that have the field, in rising order, and their tensors.
  std::vector<std::size_t> items;
  std::vector<Tensor> tensors;

  [[nodiscard]] std::string stacked_name() const;
};

/// Items stored field by field, so that an item costs little more than its tensors.
struct ItemSet {
  std::vector<ItemOrigin> origins;
  /// In the order in which they first appear.
  std::vector<ItemField> fields;
  std::vector<std::string> notes;

  /// That of `field.tensors[row]`.
  [[nodiscard]] ItemOrigin origin_of(const ItemField& field, std::size_t row) const;
};

/// The file and the name under which an item's field can be inspected.
[[nodiscard]] ItemOrigin origin_of_field(const ItemOrigin& item, const std::string& field);

/// Opens the operands' headers on all threads. A folder stands for its files.
/// Throws the `Error` of the first operand that fails, or one if no tensor is left to stack.
[[nodiscard]] ItemSet collect_items(std::vector<std::string> operands, const ItemRules& rules,
                                    FileCounter& counter);

}  // namespace tenspect
